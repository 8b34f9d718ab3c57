"""What the programs that fetch an address have in common."""

import re

from runthrough.programs.arguments import UNKNOWN, Argument
from runthrough.programs.effects import Access, Effects, Purpose, Refuse, Write

LOCAL_URL = re.compile(
    rf"(?:(?:https?|wss?)://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(?::([\d{UNKNOWN}]+))?"
    r"(?![\w.:-])([^\s?#,]*)"
)


_WEB_PAGE = re.compile(
    r"https://(?:github\.com|huggingface\.co)(?:/[^/]+){2,3}?/(?:blob|tree)/[^?]+"
)


def web_page_refusal(url: Argument) -> Refuse | None:
    if not _WEB_PAGE.fullmatch(url.text) or re.search("/(?:raw|resolve|api)/", url.text):
        return None
    message = "this address gives a web page about the file, and not the file"
    return Refuse("wrong-value", url, message, "use the file's raw address")


def download(url: Argument, folder: Argument | None, file: Argument | None) -> Effects:
    if not (file and file.text in ("-", "/dev/null", "nul", "NUL")):
        yield from filter(None, [web_page_refusal(url)])
        name = file or url.with_text(url.text.partition("?")[0].rstrip("/").rpartition("/")[2])
        yield Write(name.under(folder.text) if folder else name, is_file=True, opaque=True)


def needs_folder(file: Argument) -> Effects:
    folder = file.text.replace("\\", "/").rpartition("/")[0]
    if folder and not folder.startswith(("/dev", "/tmp")):
        word = file.word.cut(max(file.word.raw.find(file.written), 0))
        written = word._replace(raw=file.written[: file.written.replace("\\", "/").rfind("/")])
        yield Access(Argument(folder, written), Purpose.WRITE_INTO)
