"""The view of a language model's attention and guesses."""

import pytest
import torch

from workbench_core import InputError
from workbench_core.backend.demonstrations.next_token import guess_last_token
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.lessons.files import load_lesson
from workbench_core.lessons.result import Result
from workbench_core.lessons.views.base import view_of
from workbench_core.lessons.views.drawing import final_scene, view_figure
from workbench_core.studies.figures.style import PAPER

pytestmark = pytest.mark.usefixtures("generated_data_is_shared")
TEXT = "Mia had a shy fox"


def test_the_view_draws_what_the_trained_models_compute(fit):
    lesson = load_lesson("attention")
    round = lesson.rounds[0].varied(steps=3)
    runs = [fit({"data.validation": 0.01}, base=arm.experiment) for arm in round.arms]
    plain, attending = (guess_last_token(run.path, TEXT) for run in runs)
    assert plain.attention is None
    assert [each.strip() for each in attending.tokens] == TEXT.split()[:-1]
    assert [sum(head) for head in attending.attention] == pytest.approx([1] * 4, abs=1e-5)

    *given, answer = TrainedModel.load(runs[1].path).task.tokenizer.encode(TEXT)
    with torch.no_grad():
        probabilities = runs[1].model()(torch.tensor([given]))[0, -1].softmax(dim=0)
    assert attending.answer.strip() == "fox"
    assert attending.answer_probability == pytest.approx(float(probabilities[answer]))
    best = probabilities.topk(5).values.tolist()
    assert [probability for _, probability in attending.likeliest] == pytest.approx(best)

    result = Result(round, {}, replies=(plain, attending))
    figure = view_figure(view_of(round), final_scene(result, PAPER, lesson.words), (7.2, 5.6))
    assert not figure.axes[0].images
    assert figure.axes[2].images[0].get_array().tolist() == attending.attention
    with pytest.raises(InputError, match="two tokens"):
        guess_last_token(runs[1].path, "Mia")


def test_a_run_of_another_task_is_declined(fit):
    with pytest.raises(InputError, match="needs a language model"):
        guess_last_token(fit({"train.steps": 1}).path, TEXT)
