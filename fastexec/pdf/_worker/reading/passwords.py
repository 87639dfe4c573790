"""The bytes that a typed password may have become when its document was encrypted."""

import contextlib
import stringprep
import unicodedata
from collections.abc import Iterable

import pikepdf.codec  # noqa: F401 (it registers PDFDocEncoding)


def spellings_of(passwords: Iterable[bytes]) -> list[bytes]:
    """No password comes first, and then each as it was given, in UTF-8, and its other forms."""
    spellings = [b""]
    for password in passwords:
        spellings.append(password)
        if not password.isascii():
            text = password.decode(errors="ignore")
            spellings.append(_sasl_prepared(text).encode())  # for AES-256
            for encoding in ("pdfdoc_pikepdf", "cp1252"):  # for the older ciphers
                with contextlib.suppress(UnicodeError):
                    spellings.append(unicodedata.normalize("NFC", text).encode(encoding))
    return list(dict.fromkeys(spellings))


def _sasl_prepared(text: str) -> str:
    """The mapping and normalisation of RFC 4013."""
    spaced = (" " if stringprep.in_table_c12(char) else char for char in text)
    return unicodedata.normalize(
        "NFKC", "".join(c for c in spaced if not stringprep.in_table_b1(c))
    )
