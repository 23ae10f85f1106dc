"""What `trickbench serve` does on a host, for the laptop that has connected to it."""
