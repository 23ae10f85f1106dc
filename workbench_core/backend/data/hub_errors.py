"""Says why the Hugging Face hub did not give a model's or a tokenizer's files."""

from collections.abc import Iterator


def explain_hub_error(error: BaseException, name: str) -> str | None:
    """The cause and the fix, or None if the error is not one of the hub's usual ones."""
    from huggingface_hub import errors

    if is_caused_by(error, errors.GatedRepoError):
        return (
            f"{name} is a gated model. Accept its terms at huggingface.co/{name}, and then sign "
            "in with 'hf auth login'."
        )
    if is_caused_by(error, errors.RepositoryNotFoundError, errors.HFValidationError):
        return (
            f"There is no model '{name}' on the Hugging Face hub, and no such folder. Check the "
            "name. For a private model, sign in with 'hf auth login'."
        )
    if isinstance(error, errors.LocalEntryNotFoundError):
        if isinstance(refusal := error.__cause__, errors.HfHubHTTPError):
            # A mirror or a proxy refuses a misspelt name without saying why.
            return (
                f"The Hugging Face hub did not give {name}, and answered with the HTTP status "
                f"{refusal.response.status_code}. Check the name, or name a folder that holds "
                "the model."
            )
        return (
            f"{name} is not in the cache, and the Hugging Face hub cannot be reached. Check the "
            "network, or name a folder that holds the model."
        )
    return None


def is_caused_by(error: BaseException, *kinds: type[BaseException]) -> bool:
    """Whether the error, or one that led to it, is of one of these kinds."""
    return any(isinstance(cause, kinds) for cause in _chain_of(error))


def _chain_of(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
