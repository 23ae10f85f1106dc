"""Has a trained language model guess the last token of a text, and reads its attention."""

from pathlib import Path

import torch

from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.models.attention import attention_weights
from workbench_core.backend.tasks.language_model import LanguageModel
from workbench_core.errors import InputError
from workbench_core.spec.protocol.next_token import NextToken
from workbench_core.store.run import open_run

_GUESSES = 5


def guess_last_token(path: Path, text: str) -> NextToken | None:
    if open_run(path).status != "finished":
        return None
    trained = TrainedModel.load(path)
    task, model = trained.task, trained.models["main"]
    if not isinstance(task, LanguageModel):
        raise InputError("This view needs a language model. Choose another view.")
    tokenizer = task.tokenizer
    ids = tokenizer.encode(text)
    if len(ids) < 2:
        raise InputError("This view needs a text of at least two tokens. Set view_options.text.")
    given, answer = ids[:-1][-task.context :], ids[-1]
    inputs = torch.tensor([given])
    with torch.no_grad():
        probabilities = model(inputs)[0, -1, : tokenizer.size].float().softmax(dim=0)
    layers = attention_weights(model, inputs)
    likeliest = probabilities.argsort(descending=True)[:_GUESSES].tolist()
    return NextToken(
        tokens=[tokenizer.token_text(each) for each in given],
        attention=layers[-1][0, :, -1].tolist() if layers else None,
        answer=tokenizer.token_text(answer),
        answer_probability=float(probabilities[answer]),
        likeliest=[(tokenizer.token_text(each), float(probabilities[each])) for each in likeliest],
    )
