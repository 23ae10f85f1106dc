"""Writes a learning-rate schedule with torch's own schedulers, for a card or a script."""

from workbench_core.backend.tricks.base import Code, ShortCode
from workbench_core.spec.catalog.schedules import Curve, cosine_between, linear_fall, one_cycle
from workbench_core.spec.catalog.snippets import Helper, Snippet
from workbench_core.spec.catalog.trick_options import Schedule

_IMPORTS = ("from torch.optim import lr_scheduler",)
_ADVANCE = Snippet("scheduler.step()")
_PEAKS = 'peaks = [group["lr"] for group in optimizer.param_groups]'
_USUAL_WARM_UP = 0.3
"""The default of OneCycleLR's `pct_start`."""
_WARM_UP = "lr_scheduler.LinearLR(optimizer, 1 / (warmup + 1), total_iters=warmup)"


def schedule_code(options: Schedule, fewest_steps: int) -> Code:
    """The lines for a schedule, in a run that takes at least `fewest_steps`."""
    warmup = Curve(options, 1).warmup_fraction
    if options.kind == "one_cycle":
        return {"setup": _one_cycle(warmup, fewest_steps), "after_update": _ADVANCE}
    code: Code = {}
    lines = _per_step_scheduler(options, warmup)
    if lines:
        code["after_update"] = _ADVANCE
    if options.kind == "plateau":
        arguments = f"factor={options.gamma}, patience={options.patience}, eps=0"
        lines.append(f"plateau = lr_scheduler.ReduceLROnPlateau(optimizer, {arguments})")
        code["after_validation"] = Snippet('plateau.step(scores["loss"])', scores=("loss",))
    helpers: tuple[Helper, ...] = ()
    if options.kind in ("linear", "wsd"):
        helpers = (linear_fall,)
    elif options.kind == "cosine" and options.final:
        helpers = (cosine_between,)
    code["setup"] = Snippet("\n".join(lines), imports=_IMPORTS, helpers=helpers)
    return code


def short_schedule_code(options: Schedule, fewest_steps: int) -> ShortCode:
    """The same for the short script, which saves the schedulers in its checkpoint."""
    code = schedule_code(options, fewest_steps)
    warmup = Curve(options, 1).warmup_fraction
    if options.kind == "one_cycle" and warmup == _USUAL_WARM_UP and warmup * fewest_steps > 1:
        call = "lr_scheduler.OneCycleLR(optimizer, peaks, total_steps, cycle_momentum=False)"
        code["setup"] = Snippet(f"{_PEAKS}\nscheduler = {call}", imports=_IMPORTS)
    objects = []
    if "after_update" in code:
        objects.append("scheduler")
    if "after_validation" in code:
        objects.append("plateau")
    return ShortCode(code, tuple(objects))


def _one_cycle(warmup: float, fewest_steps: int) -> Snippet:
    if warmup * fewest_steps <= 1:  # OneCycleLR fails on a warm-up of one step or less.
        return Snippet(
            "scheduler = lr_scheduler.LambdaLR(\n"
            f"    optimizer, lambda done: one_cycle(done, total_steps, {warmup})\n"
            ")",
            imports=_IMPORTS,
            helpers=(cosine_between, one_cycle),
        )
    return Snippet(
        f"{_PEAKS}\n"
        "scheduler = lr_scheduler.OneCycleLR(\n"
        f"    optimizer, peaks, total_steps, pct_start={warmup}, cycle_momentum=False\n"
        ")",
        imports=_IMPORTS,
    )


def _per_step_scheduler(options: Schedule, warmup: float) -> list[str]:
    """The lines that define `scheduler`. There are none if the rate is the same at each step."""
    if not warmup:
        return _main_scheduler(options, "total_steps")
    warmup_steps = f"warmup = min(round({warmup} * total_steps), total_steps - 1)"
    main = _main_scheduler(options, "rest")
    if not main:
        return [warmup_steps, f"scheduler = {_WARM_UP}"]
    return [
        warmup_steps,
        "rest = total_steps - warmup",
        *main,
        "if warmup:",
        f"    rising = {_WARM_UP}",
        "    scheduler = lr_scheduler.SequentialLR(optimizer, [rising, scheduler], [warmup])",
    ]


def _main_scheduler(options: Schedule, steps: str) -> list[str]:
    """The scheduler after the warm-up. `steps` names the variable that holds its length."""
    gamma = options.gamma
    if options.kind == "cosine" and options.final:  # torch's has one lowest rate for all groups.
        factor = f"lambda done: cosine_between(1, {options.final}, done / {steps})"
        return [f"scheduler = lr_scheduler.LambdaLR(optimizer, {factor})"]
    if options.kind == "cosine":
        return [f"scheduler = lr_scheduler.CosineAnnealingLR(optimizer, {steps})"]
    if options.kind in ("linear", "wsd"):
        falling = steps
        if options.kind == "wsd":
            falling = f"min(max(round({options.decay} * total_steps), 1), {steps})"
        factor = f"lambda done: linear_fall(done, {steps}, falling, {options.final})"
        return [f"falling = {falling}", f"scheduler = lr_scheduler.LambdaLR(optimizer, {factor})"]
    if options.kind == "step":
        period = f"max(round({options.period} * {steps}), 1)"
        return [f"scheduler = lr_scheduler.StepLR(optimizer, {period}, {gamma})"]
    if options.kind == "multi_step":
        return [
            f"milestones = [max(round(at * {steps}), 1) for at in {list(options.milestones)}]",
            f"scheduler = lr_scheduler.MultiStepLR(optimizer, milestones, {gamma})",
        ]
    if options.kind == "cyclical":
        arguments = "optimizer, troughs, peaks, rise, cycle_momentum=False"
        return [
            _PEAKS,
            f"troughs = [{gamma} * peak for peak in peaks]",
            f"rise = max(round({options.period} * total_steps / 2), 1)",
            f"scheduler = lr_scheduler.CyclicLR({arguments})",
        ]
    return []
