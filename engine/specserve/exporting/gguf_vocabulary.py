"""A model's tokenizer, as GGUF stores it. llama.cpp knows ways of splitting text by name only."""

from gguf import GGUFWriter, SpecialVocab, TokenType

from specserve.errors import SpecserveError
from specserve.files import Json, read_json
from specserve.models.folder import ModelFolder

_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
_REST = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
# By the steps that split text in tokenizer.json
PRE_TOKENIZERS = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (_WORDS + r"\p{N}" + _REST,): "qwen2",
    (_WORDS + r"\p{N}{1,3}" + _REST,): "llama-bpe",
}


def pre_tokenizer(folder: ModelFolder, tokenizer: Json | None = None) -> str:
    tokenizer = tokenizer or read_json(folder.path / "tokenizer.json")
    whole = tokenizer.get("pre_tokenizer") or {}
    steps = tuple(
        step.get("pattern", {}).get("Regex") or step.get("type")
        for step in whole.get("pretokenizers", [whole])
        if step.get("use_regex", True)  # Without it, ByteLevel splits nothing.
    )
    if steps not in PRE_TOKENIZERS:
        raise SpecserveError(
            f"{folder.name} cannot be written as GGUF: its tokenizer is not byte-level BPE of a "
            f"kind known here ({', '.join(PRE_TOKENIZERS.values())}); use llama.cpp's converter"
        )
    return PRE_TOKENIZERS[steps]


def add_vocabulary(writer: GGUFWriter, folder: ModelFolder) -> None:
    tokenizer, size = read_json(folder.path / "tokenizer.json"), folder.config.vocab_size
    texts = {token: text for text, token in folder.tokenizer.vocabulary.items()}
    kinds = dict.fromkeys(texts, TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:
        kinds[added["id"]] = TokenType.CONTROL if added["special"] else TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer(folder, tokenizer))
    writer.add_token_list([texts.get(token, f"[PAD{token}]") for token in range(size)])
    writer.add_token_types([kinds.get(token, TokenType.UNUSED) for token in range(size)])
    special = SpecialVocab(folder.path, load_merges=True, n_vocab=size)
    # Left unsaid, llama.cpp decides by the pre-tokenizer's name.
    special.add_special_token["bos"] = bool(folder.tokenizer.encode(""))
    special.add_to_gguf(writer, quiet=True)
