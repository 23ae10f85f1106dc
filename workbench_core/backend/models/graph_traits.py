"""What some layers must know of the whole graph, and not only of their own inputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from workbench_core.spec.catalog import layer_options as declared
from workbench_core.spec.experiment.nodes import Node, module_paths


@dataclass(frozen=True)
class GraphTraits:
    """The facts of a graph that the layers of a GPT depend on."""

    is_rotary: bool = False
    """Whether a Positions node asks for rotary positions, which causal attention applies."""
    has_causal_attention: bool = False
    branches: int = 0
    """The number of causal attention and feed-forward layers, counting each repeat."""
    token_embedding: declared.TokenEmbedding | None = None
    """The arguments of the first token embedding, whose matrix a tied head shares."""

    @classmethod
    def of(cls, nodes: tuple[Node, ...]) -> Self:
        layers = [node.arguments for _, node in module_paths(nodes)]
        attention = sum(isinstance(each, declared.CausalAttention) for each in layers)
        positions = [each.kind for each in layers if isinstance(each, declared.Positions)]
        embeddings = [each for each in layers if isinstance(each, declared.TokenEmbedding)]
        return cls(
            is_rotary="rotary" in positions,
            has_causal_attention=attention > 0,
            branches=attention + sum(isinstance(each, declared.FeedForward) for each in layers),
            token_embedding=embeddings[0] if embeddings else None,
        )


def is_tied(node: Node) -> bool:
    """Whether the node has no weights of its own, and uses those of the token embedding."""
    return isinstance(node.arguments, declared.TokenHead) and node.arguments.tied


def tied_paths(nodes: tuple[Node, ...]) -> Iterator[tuple[str, str]]:
    """In a graph without faults: the path of each tied head, with that of its embedding."""
    paths = dict(module_paths(nodes))
    embeddings = [
        path for path, node in paths.items() if isinstance(node.arguments, declared.TokenEmbedding)
    ]
    for path, node in paths.items():
        if is_tied(node):
            yield path, embeddings[0]
