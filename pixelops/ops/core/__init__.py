"""What every operator is written with: primitives, views, the registry and argument checks."""
