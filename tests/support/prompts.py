from types import SimpleNamespace


def refinement_messages(algorithm, attempts, request, chat, max_tokens):
    """The refinement prompt for attempts that were made up, and not sampled."""
    rollouts = SimpleNamespace(
        task=SimpleNamespace(refinement_request=request),
        settings=SimpleNamespace(max_prompt_tokens=max_tokens),
        problem=SimpleNamespace(logged=None, multi_turn=False),
        chat=chat,
    )
    return algorithm.refinement_prompt(attempts, rollouts)
