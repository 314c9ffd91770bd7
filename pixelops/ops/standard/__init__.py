"""The default domain's operators that are written in primitives, and so run on either device."""
