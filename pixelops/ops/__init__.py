"""What each operator means, written once over the primitives. No device code."""
