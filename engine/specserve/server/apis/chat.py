"""OpenAI's chat completions."""

from specserve.decoding.generation import Update
from specserve.errors import RequestError
from specserve.files import Json
from specserve.server.apis.choices import ChoicesReply, answer_schema
from specserve.server.calls import CallPart
from specserve.server.exchange import Piece
from specserve.server.schema import AllowedTools, ChatBody, NamedTool
from specserve.server.task import Chat, FieldNames, Task, ToolChoice


def chat_task(body: ChatBody) -> Task:
    if body.top_logprobs is not None and not body.logprobs:
        message = "top_logprobs needs logprobs to be true; send both, or neither"
        raise RequestError(message, "top_logprobs")
    if body.max_tokens and body.max_completion_tokens not in (None, body.max_tokens):
        message = "max_tokens and max_completion_tokens differ; send only one of them"
        raise RequestError(message, "max_tokens")
    cap_name = "max_completion_tokens" if body.max_completion_tokens else "max_tokens"
    return Task(
        settings=body,
        names=FieldNames("messages", cap_name),
        prompts=as_chat(body),
        max_tokens=body.max_completion_tokens or body.max_tokens,
        answer=answer_schema(body),
        choices=body.n,
        top_logprobs=(body.top_logprobs or 0) if body.logprobs else None,
        record_steps=body.return_steps,
    )


def as_chat(body: ChatBody) -> Chat:
    match body.tool_choice:
        case NamedTool(function=function):
            choice = ToolChoice("required", parallel=False, names=[function.name])
        case AllowedTools(allowed_tools=subset):
            names = [tool.function.name for tool in subset.tools]
            choice = ToolChoice(subset.mode, body.parallel_tool_calls, names)
        case mode:
            choice = ToolChoice(mode, body.parallel_tool_calls)
    return Chat(body.messages, body.tools, choice, body.reasoning_effort, body.chat_template_kwargs)


class ChatReply(ChoicesReply):
    id_prefix, whole_kind, chunk_kind = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def _content(self, piece: Piece, first: bool) -> Json:
        message: Json = {"role": "assistant"} if first else {}
        streams_calls = self._body.stream and self._exchange.may_call
        message["content"] = piece.content or (None if piece.calls or streams_calls else "")
        if piece.update.thought:
            message["reasoning_content"] = piece.update.thought
        if piece.calls:
            message["tool_calls"] = list(map(self._call, piece.calls))
        return {"delta" if self._body.stream else "message": message}

    def _call(self, part: CallPart) -> Json:
        call: Json = {"index": part.index} if self._body.stream else {}
        if not part.name:
            return call | {"function": {"arguments": part.arguments}}
        function = {"name": part.name, "arguments": part.arguments}
        return call | {"id": part.id, "type": "function", "function": function}

    def _logprobs(self, update: Update) -> Json:
        found = {"content": self._logprob_entries(update.logprobs)}
        if update.thought_logprobs:
            found["reasoning_content"] = self._logprob_entries(update.thought_logprobs)
        return found
