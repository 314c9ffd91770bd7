"""`make drivers`: pixelops on other drivers than this machine's. docs/hardware.md says what each shows."""
