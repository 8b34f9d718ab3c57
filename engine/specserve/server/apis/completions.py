"""OpenAI's text completions."""

from specserve.decoding.generation import Update
from specserve.errors import RequestError
from specserve.files import Json
from specserve.server.apis.choices import ChoicesReply, answer_schema
from specserve.server.exchange import Piece
from specserve.server.schema import MAX_CHOICES, CompletionBody
from specserve.server.task import FieldNames, Task


def completion_task(body: CompletionBody) -> Task:
    prompts = _prompts(body)
    if len(prompts) * body.n > MAX_CHOICES:
        problem = f"prompt and n ask for more than {MAX_CHOICES} choices"
        raise RequestError(f"{problem}; send fewer prompts, or a smaller n", "prompt")
    return Task(
        settings=body,
        names=FieldNames("prompt"),
        prompts=prompts,
        max_tokens=body.max_tokens,
        answer=answer_schema(body),
        choices=body.n,
        top_logprobs=body.logprobs,
        record_steps=body.return_steps,
    )


def _prompts(body: CompletionBody) -> list[str | list[int]]:
    if isinstance(body.prompt, str):
        return [body.prompt]
    several = [each for each in body.prompt if not isinstance(each, int)]
    return list(several) or [[each for each in body.prompt if isinstance(each, int)]]


class CompletionReply(ChoicesReply):
    id_prefix, whole_kind, chunk_kind = "cmpl", "text_completion", "text_completion"

    def _content(self, piece: Piece, first: bool) -> Json:
        return {"text": piece.content}

    def _logprobs(self, update: Update) -> Json:
        entries = self._logprob_entries(update.logprobs)
        return {
            "tokens": [entry["token"] for entry in entries],
            "token_logprobs": [entry["logprob"] for entry in entries],
            "top_logprobs": [
                {top["token"]: top["logprob"] for top in entry["top_logprobs"]} for entry in entries
            ],
            "text_offset": [each.offset for each in update.logprobs],
        }
