"""An operator that appends the expected text of one failed task."""

from pydantic import BaseModel

from hyperagents.api.plugins import Mutation, Operator, OperatorContext, ProposalRequest


class Settings(BaseModel, extra="forbid"):
    prefix: str = ""


class Append(Operator):
    is_free = True
    settings = Settings

    def propose(self, request: ProposalRequest, context: OperatorContext) -> Mutation | None:
        failed = [example for example in request.examples if not example.passed]
        if not failed:
            return None
        line = f"{context.settings.prefix}{request.rng.choice(failed).task.expected}"
        path, text = next(iter(request.parent.texts.items()))
        return Mutation(request.parent.with_texts({path: f"{text}{line}\n"}), f'append "{line}"')
