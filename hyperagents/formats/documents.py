"""Files that an agent makes and that are not plain text: pictures, PDFs and office documents."""

from __future__ import annotations

import html
import re
import zipfile
from pathlib import Path

from hyperagents.util import limits

_SIGNATURES = {
    rb"\x89PNG\r\n\x1a\n": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"RIFF....WEBP": "image/webp",
    rb"%PDF-": "application/pdf",
}
_TEXT_PARTS = re.compile(r"word/document\.xml|ppt/slides/slide\d+\.xml|xl/sharedStrings\.xml|xl/worksheets/\w+\.xml")


def media_type(data: bytes) -> str | None:
    """The type of a picture or a PDF, which a model can be shown."""
    return next((kind for signature, kind in _SIGNATURES.items() if re.match(signature, data, re.DOTALL)), None)


def office_text(path: Path) -> str | None:
    """The words and numbers in a Word, PowerPoint or Excel file, without their layout. None for any other file."""
    try:
        with zipfile.ZipFile(path) as archive:
            parts = [part for part in archive.infolist() if _TEXT_PARTS.fullmatch(part.filename)]
            if not parts or sum(part.file_size for part in parts) > limits.FILE_BYTES:
                return None
            markup = "".join(archive.read(part).decode("utf-8", "replace") for part in parts)
    except (zipfile.BadZipFile, OSError, RuntimeError):
        return None
    markup = re.sub(r'<c [^<>]*t="s"[^<>]*><v>\d+</v>', "", markup)  # the number of a shared string is no value
    markup = re.sub(r"</(w:p|a:p|si|row)>", "\n", re.sub(r"</(c|f)>", "\t", markup))
    return html.unescape(re.sub(r"<[^<>]*>", "", markup))
