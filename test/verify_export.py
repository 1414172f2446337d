"""Verify a bundle as docs/format.md says, with no code of purser's. It needs PyNaCl.

    python verify_export.py FOLDER_OR_ZIP [KEY [CHECKPOINT_FILE]]

It prints the verdict as JSON, and exits with 0 if valid, 1 if invalid, and else 2.
"""

import json
import sys
import zipfile
from base64 import b64decode
from hashlib import sha3_256, sha256
from pathlib import Path
from typing import Any

from nacl.exceptions import CryptoError
from nacl.signing import VerifyKey

OWN = ("purser", "ledger")
Name = tuple[str | None, str | None]


class Invalid(Exception):
    """Its argument is the place."""


class Newer(Exception):
    pass


def need(holds: object, name: Name = (None, None), sequence: int | None = None) -> None:
    if not holds:
        raise Invalid({"agent": name[0], "session": name[1], "sequence": sequence})


def signed(key: str, message: bytes, signature: str) -> bool:
    try:
        VerifyKey(bytes.fromhex(key)).verify(message, bytes.fromhex(signature))
    except (CryptoError, ValueError):
        return False
    return signature == signature.lower()


class Tree:
    def __init__(self, hashes: list[str]) -> None:
        self.hashes = [b64decode(h) for h in reversed(hashes)]
        self.stack: list[bytes] = []
        self.at = 0

    def push(self, digest: bytes, width: int = 1) -> None:
        n, self.at = self.at // width, self.at + width
        while n % 2:
            digest, n = sha256(b"\1" + self.stack.pop() + digest).digest(), n // 2
        self.stack.append(digest)

    def skip(self, to: int) -> bool:
        while self.at < to and self.hashes:
            width = 1
            while self.at % (2 * width) == 0 and 2 * width <= to - self.at:
                width *= 2
            self.push(self.hashes.pop(), width)
        return self.at == to

    def reaches(self, size: int, root: bytes) -> bool:
        digest = self.stack[-1] if self.skip(size) and self.stack else b""
        for entry in reversed(self.stack[:-1]):
            digest = sha256(b"\1" + entry + digest).digest()
        return digest == root


def open_checkpoint(note: str, genesis: Any) -> tuple[int, bytes]:
    origin, key = "purser/" + genesis["ledger_id"], genesis["log_key"]
    key_id = sha256(origin.encode() + b"\n\1" + bytes.fromhex(key)).digest()[:4]
    text, _, rest = note.partition("\n\n")
    start = f"\u2014 {origin} "
    raw = [b64decode(line[len(start) :]) for line in rest.split("\n") if line.startswith(start)]
    need(any(r[:4] == key_id and signed(key, text.encode() + b"\n", r[4:].hex()) for r in raw))
    lines = text.split("\n")
    need(lines[0] == origin)
    return int(lines[1]), b64decode(lines[2])


class Bundle:
    def __init__(self, path: str) -> None:
        self.top = zipfile.Path(path) if zipfile.is_zipfile(path) else Path(path)
        self.manifest = self.load("purser/manifest.json")
        self.genesis: Any = None
        self.keys: list[tuple[int, str]] = []  # each with the first leaf that it signs
        self.erasures: dict[tuple[Name, int, str], str] = {}  # to the previous hash
        self.erased = 0

    def load(self, name: str) -> Any:
        if name.startswith("/") or ".." in name.split("/"):
            raise ValueError(name)
        file = self.top / name
        return json.loads(file.read_bytes()) if file.exists() else None

    def begin(self, first: Any, pinned: str) -> None:
        need(sha3_256(first["canonical"].encode()).hexdigest() == first["hash"], OWN, 0)
        text = json.loads(first["canonical"])
        need(text["context"]["environment"]["purser"]["kind"] == "genesis", OWN, 0)
        self.genesis = text["outcome"]["result"]
        key = self.genesis["capsule_key"]
        need(pinned in ("", key), OWN, 0)
        self.keys.append((0, key))
        self.capsule(first, OWN, 0, 0)

    def capsule(self, capsule: Any, name: Name, sequence: int, leaf: int) -> tuple[str, Any]:
        """Check one capsule, and return its previous hash and its content."""
        key = [key for first, key in self.keys if first <= leaf][-1]
        need(signed(key, capsule["hash"].encode(), capsule["signature"]), name, sequence)
        if not capsule["canonical"]:
            need((name, sequence, capsule["hash"]) in self.erasures, name, sequence)
            self.erased += 1
            return self.erasures[name, sequence, capsule["hash"]], None
        need(sha3_256(capsule["canonical"].encode()).hexdigest() == capsule["hash"], name, sequence)
        text = json.loads(capsule["canonical"])
        ours = text["context"]["environment"]["purser"]
        if ours["v"] > 1:
            raise Newer
        says = text["domain"], text["context"]["session_id"], text["sequence"], ours["signer"]
        need(says == (*name, sequence, key[:16]), name, sequence)
        return text["previous_hash"] or "", text

    def learn(self, text: Any, leaf: int) -> None:
        kind, body = text["context"]["environment"]["purser"]["kind"], text["outcome"]["result"]
        if kind == "handover":
            old, new = body["previous"], body["key"]
            words = f"purser key handover\n{self.genesis['ledger_id']}\n{old}\n{new}\n".encode()
            follows = old == self.keys[-1][1] and all(new != key for _, key in self.keys)
            need(follows and signed(new, words, body["proof"]), OWN, text["sequence"])
            self.keys.append((leaf + 1, new))
        elif kind == "erasure":
            need(body["agent"] != "purser", OWN, text["sequence"])
            for c in body["capsules"]:
                name = body["agent"], body["session"]
                self.erasures[name, c["sequence"], c["hash"]] = c["previous_hash"]

    def chain(self, listed: Any, size: int, root: bytes) -> tuple[list[tuple[int, int]], str]:
        """Check one chain, and return each capsule's sequence and leaf, and the last hash."""
        name = listed["agent"], listed["session"]
        file, proof = self.load(listed["file"]), self.load(listed["proof"])
        need(file and proof and proof["runs"], name)
        end, places = (0, 0), list[tuple[int, int]]()
        for run in proof["runs"]:
            sequence, leaf, count = run["sequence"], run["leaf"], run["count"]
            need(end[0] <= sequence and end[1] <= leaf and 1 <= count < 2**53, name)
            need(max(sequence, leaf) < 2**53, name)
            end = sequence + count, leaf + count
            places += [
                (sequence + i, leaf + i) for i in range(min(count, len(file["capsules"]) + 1))
            ]
        tree, expected, head = Tree(proof["hashes"]), 0, ""
        for i, (sequence, leaf) in enumerate(places):
            need(i < len(file["capsules"]), name, sequence)
            may_skip = name == OWN or (i == 0 and self.manifest["excerpt"])
            need(sequence == expected or may_skip, name, expected)
            capsule = file["capsules"][i]
            previous, text = self.capsule(capsule, name, sequence, leaf)
            need(sequence != expected or previous == head, name, sequence)
            if name == OWN:
                self.learn(text, leaf)
            expected, head = sequence + 1, capsule["hash"]
            entry = json.dumps([*name, sequence, head], separators=(",", ":"), ensure_ascii=False)
            if tree.skip(leaf):
                tree.push(sha256(b"\0" + entry.encode()).digest())
        need(len(file["capsules"]) == len(places), name, expected)
        need(tree.at == end[1] and tree.reaches(size, root) and not tree.hashes, name)
        return places, head

    def verify(self, pinned: str, earlier: str) -> dict[str, Any]:
        if self.manifest["version"] > 1:
            raise Newer
        chains = self.manifest["chains"]
        names = [(c["agent"], c["session"]) for c in chains]
        own = [name for name in names if name[0] == "purser"]
        if own != [OWN] or names[0] != OWN or not 1 < len(set(names)) == len(names):
            raise ValueError("the manifest's chains")
        first = self.load(chains[0]["file"])
        need(first, OWN)
        need(first["capsules"], OWN, 0)
        self.begin(first["capsules"][0], pinned)
        size, root = open_checkpoint(self.manifest["checkpoint"], self.genesis)
        found = [self.chain(listed, size, root) for listed in chains]

        index = (self.load("index.json") or {"chains": []})["chains"]
        ends = [(c["file"], len(p), head) for c, (p, head) in zip(chains, found, strict=True)]
        need([(c["id"] + ".json", c["length"], c["head_hash"]) for c in index] == ends[1:])
        if earlier:
            old_size, old_root = open_checkpoint(earlier, self.genesis)
            if old_size >= size:
                need((old_size, old_root) == (size, root))
            else:
                tree = Tree({e["size"]: e["hashes"] for e in self.manifest["extends"]}[old_size])
                need(tree.reaches(old_size, old_root) and tree.reaches(size, root))
                need(not tree.hashes)

        held = {leaf for places, _ in found for _, leaf in places}
        while size - 1 in held:
            size -= 1
        sessions = [(name[1], places) for name, (places, _) in zip(names, found, strict=True)][1:]
        return {
            "verdict": "valid",
            "capsules": sum(len(places) for _, places in sessions),
            "erased": self.erased,
            "whole": [session for session, p in sessions if p[0][0] == 0 and p[-1][1] + 1 >= size],
        }


def main(path: str, pinned: str = "", checkpoint: str = "") -> int:
    try:
        earlier = Path(checkpoint).read_text("utf-8") if checkpoint else ""
        result, status = Bundle(path).verify(pinned, earlier), 0
    except Invalid as fault:
        result, status = {"verdict": "invalid", "place": fault.args[0]}, 1
    except Newer:
        result, status = {"verdict": "newer"}, 2
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        print(repr(error), file=sys.stderr)
        result, status = {"verdict": "unreadable"}, 2
    print(json.dumps(result))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
