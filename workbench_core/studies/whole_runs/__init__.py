"""A study's whole runs. `TrialRunner` is the way in.

`shelf` finds the runs that can be reused, and `training` trains the others on the devices that
`pool` borrows from the queue. `quiet` holds the machine for timings, and `cost` adds up a study.
"""
