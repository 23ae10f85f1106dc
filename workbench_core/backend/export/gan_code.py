"""Writes a GAN's training loop: two optimizers, which take turns."""

from workbench_core.backend.export.loop_code import LoopWriter, joined, under
from workbench_core.backend.tasks.base import ScriptParts
from workbench_core.backend.tricks.base import Code
from workbench_core.spec.catalog.places import Place
from workbench_core.spec.catalog.task_options import Gan
from workbench_core.spec.experiment.experiment import Experiment

_PLACES: set[Place] = {
    *("helpers", "start", "model", "optimizer", "seeds", "samples"),
    *("layout", "zero_grad", "autocast"),
}


class GanLoopWriter(LoopWriter):
    def __init__(
        self,
        experiment: Experiment,
        codes: list[Code],
        script_parts: ScriptParts,
        head: str,
        validates: bool,
    ) -> None:
        super().__init__(experiment, codes, script_parts, head, False)
        assert isinstance(experiment.task_options, Gan)
        self._gan = experiment.task_options

    @classmethod
    def refusal(cls, code: Code, script_parts: ScriptParts) -> str | None:
        return "Its lines are for one model and one optimizer." if set(code) - _PLACES else None

    def _optimizers(self, making: str, trained: str) -> str:
        each = making.replace("{}", "net.parameters()", 1)
        return f"optimizers = {{name: {each} for name, net in model.items()}}"

    def _step(self) -> str:
        gan = self._gan
        draw = f"fake = model.generator(torch.randn(len(inputs), {gan.noise}, device=device))"
        penalty = f", penalty={gan.penalty}" * (gan.loss == "wgan_gp")
        second = f"{gan.loss}_generator_loss(model.discriminator, fake)"
        return joined(
            "step += 1",
            self.at("samples"),
            f"inputs, _ = data.batch(samples{'' if self.at('samples') else ', epoch'})",
            self._turn(
                "discriminator",
                under("with torch.no_grad():", draw),
                self._wording.loss.format(penalty),
            ),
            "losses.append(loss.item())",
            under(
                f"if (step - 1) % {gan.critic_steps} == 0:" * (gan.critic_steps > 1),
                self._turn("generator", draw, second),
            ),
        )

    def _turn(self, name: str, draw: str, loss: str) -> str:
        return joined(
            f'optimizer = optimizers["{name}"]',
            self.instead("zero_grad", "optimizer.zero_grad(set_to_none=False)"),
            under(self.at("autocast"), draw, f"loss = {loss}"),
            "loss.backward()",
            "optimizer.step()",
        )
