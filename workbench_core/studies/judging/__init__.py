"""Judges two commands of the user's own, and gives the same `Verdict` as `verdicts` does.

`question` checks what is asked. `study` has the commands take turns, `runs` measures one run,
`output` finds its score, and `findings` turns the measurements into the verdict.
"""
