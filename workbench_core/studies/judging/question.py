"""Turns what the user has typed into the question of a judgement."""

import math
import os
import re
from typing import Literal

from workbench_core.errors import InputError
from workbench_core.spec.experiment.user_code import absolute
from workbench_core.spec.protocol.verdict_settings import DEFAULT_SEEDS, VerdictSettings
from workbench_core.studies.saved.commands import Commands
from workbench_core.studies.saved.question import Question

_HIGHER_IS_BETTER = re.compile(
    r"(.+ )?(acc|accuracy|f1|f ?score|auc|auroc|auprc|m?ap|m?iou|dice|bleu|rouge ?l?|precision"
    r"|recall|psnr|ssim|r2|mcc|ndcg|mrr|exact match|success rate|reward|return)\d*( score)?"
    r"|score|quality"
)
_LOWER_IS_BETTER = re.compile(
    r"(.+ )?(loss|err|error( rate)?|mae|mape|r?mse|nll|cross entropy|perplexity|ppl|bpc|wer|cer"
    r"|fid)\d*"
)
_QUALIFIERS = re.compile(
    r"val|valid|validation|dev|test|train|eval|metrics|results?|final|best|last|epoch|mean|avg"
    r"|macro|micro|weighted|pct|percent|\d+"
)
"""Words that may stand on either side of a metric's name, and do not turn it round."""
_REVERSALS = re.compile(
    r"(^|/)1?\s*-|(^|[^a-z])(neg|negative|negated|minus|inv|inverse|drop|gap|delta|diff|change"
    r"|gain|reduction|decrease|std|var|to|until|in|of|per|at)($|[^a-z])"
)
"""Signs that a name means something other than its last word, as in `neg_loss` or `time_to_acc`."""


def commands_question(
    old: str,
    new: str,
    metric: str,
    *,
    seeds: int = DEFAULT_SEEDS,
    better: Literal["higher", "lower"] | None = None,
    folder: str | os.PathLike[str] = ".",
    timeout: float | None = None,
    warm_up: bool = False,
) -> Question:
    """The question for `conduct`. The user has typed these commands, so they are trusted."""
    if not metric.strip():
        raise InputError("Name the metric that the commands report, such as accuracy.")
    if better not in ("higher", "lower", None):
        raise InputError(f"--better must be 'higher' or 'lower', not {better!r}.")
    if timeout is not None and not 0 < timeout < math.inf:
        raise InputError(f"--timeout must be a number of seconds above 0, not {timeout:g}.")
    commands = Commands(
        old=old.strip(),
        new=new.strip(),
        folder=absolute(os.fspath(folder), None, "The working folder"),
        metric=metric,
        higher_is_better=better == "higher" if better else higher_is_better_for(metric),
        direction_from_name=better is None,
        timeout=timeout,
        warm_up=warm_up,
    )
    commands.check()
    commands.trust()
    return Question(kind="judgement", commands=commands, settings=VerdictSettings(seeds=seeds))


def higher_is_better_for(metric: str) -> bool:
    """Reads the direction from a name such as `val/loss`, and refuses any name that is in doubt."""
    spelling = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", metric).lower()  # Splits `valLoss`.
    without_rank = re.sub(r"(top|@)[-_ ]?\d+", " ", spelling)
    words = re.findall(r"[^\W_]+", without_rank)
    name = " ".join(word for word in words if not _QUALIFIERS.fullmatch(word))
    if not name and "top" in spelling:
        name = "accuracy"  # That is what `top1` alone stands for.
    if not _REVERSALS.search(spelling):
        if _HIGHER_IS_BETTER.fullmatch(name):
            return True
        if _LOWER_IS_BETTER.fullmatch(name):
            return False
    raise InputError(
        f"The name '{metric}' does not say whether higher or lower is better. Set --better to "
        "higher or lower."
    )
