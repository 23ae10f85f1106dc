"""Studies as records on disk: the folder `studies/ID/` below the runs folder.

`question` and `study` are what `study.json` holds, and `files` reads and writes it. `origin` says
what a result depends on. `record` is the study that a process is working on.
`commands` is what a judgement asks about, in place of an experiment.
"""
