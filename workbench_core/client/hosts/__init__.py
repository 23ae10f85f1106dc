"""Training on another machine, over SSH. `server/` runs on the host, and the rest on the laptop."""
