"""Replies of web services: checked, recorded, and kept so that a later run need not ask again."""

import gzip
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from cotaxa.files import replacing
from cotaxa.sources.download import Source
from cotaxa.sources.resume import cache_path
from cotaxa.sources.web import Client, PassingError, chunks, public_address

T = TypeVar("T")

MAX_REPLY_BYTES = 2**28


class Replies:
    """The requests made for one study. `sources` lists the replies that were used."""

    def __init__(self, client: Client, cache: Path) -> None:
        self.client = client
        self.cache = cache
        self.sources: list[Source] = []

    def get(self, url: str, parse: Callable[[bytes], T], *, keep: bool = False) -> T:
        """The parsed reply. `parse` raises `PassingError` for a body that is worth asking again.

        With `keep`, a reply that `parse` accepts is stored, and a stored one is used.
        """
        path = cache_path(self.cache, url, ".gz")
        if keep and path.exists():
            with suppress(PassingError, OSError, EOFError, zlib.error):
                body = gzip.decompress(path.read_bytes())
                result = parse(body)
                self.sources.append(Source.of(body, public_address(url), path))
                return result

        def attempt() -> tuple[bytes, T]:
            limit = min(MAX_REPLY_BYTES, self.client.policy.max_bytes)
            with self.client.reply(url, {}) as response:
                body = b"".join(chunks(response, limit=limit))
            if not body.strip():
                raise PassingError("the reply was empty")
            return body, parse(body)

        body, result = self.client.persist(url, attempt)
        if keep:
            with replacing(path) as scratch:
                scratch.write_bytes(gzip.compress(body, compresslevel=1))
        self.sources.append(Source.of(body, public_address(url), path if keep else None))
        return result
