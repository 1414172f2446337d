// The Merkle log (RFC 6962) and its signed checkpoint (C2SP), as docs/format.md has them.
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, concatBytes, hexToBytes } from "@noble/hashes/utils.js";
import { fromBase64, isKey, signed, toBase64, utf8 } from "./crypto";
import type { Name, Row } from "./types";

export interface Checkpoint {
  size: number;
  root: string;
}

/** The 2^level leaves from index × 2^level on. */
export type Subtree = [level: number, index: number];

/** Opens a signed note. It returns nothing unless this ledger's log key signed it. */
export async function openCheckpoint(note: string, ledgerId: string, key: string): Promise<Checkpoint | undefined> {
  const origin = `purser/${ledgerId}`;
  const split = note.lastIndexOf("\n\n");
  if (split < 0 || !note.endsWith("\n") || !isKey(key)) return undefined;
  const body = note.slice(0, split + 1);
  const [name, size = "", root = ""] = body.split("\n");
  if (name !== origin || !/^\d{1,15}$/.test(size) || fromBase64(root)?.length !== 32) return undefined;
  const id = bytesToHex(sha256(concatBytes(utf8(`${origin}\n\x01`), hexToBytes(key)))).slice(0, 8);
  let signature: string | undefined;
  for (const line of note.slice(split + 2, -1).split("\n")) {
    const [, signer, encoded = ""] = /^— (\S+) (\S+)$/.exec(line) ?? [];
    const bytes = fromBase64(encoded);
    if (!bytes || bytes.length < 5) return undefined;
    if (signer === origin && bytesToHex(bytes).startsWith(id)) signature ??= bytesToHex(bytes).slice(8);
  }
  return (await signed(key, body, signature ?? "")) ? { size: Number(size), root } : undefined;
}

const node = (left: Uint8Array, right: Uint8Array): Uint8Array => sha256(concatBytes(Uint8Array.of(1), left, right));

/** Covers the leaves in [from, to) with the fewest whole subtrees. Sizes pass 32 bits, so nothing is shifted. */
function* subtrees(from: number, to: number): Generator<Subtree> {
  for (let at = from; at < to; ) {
    let level = 0;
    while (at % 2 ** (level + 1) === 0 && at + 2 ** (level + 1) <= to) level++;
    yield [level, at / 2 ** level];
    at += 2 ** level;
  }
}

/** A tree that grows from left to right, of which only the whole subtrees' roots are kept. */
export class Tree {
  constructor(
    public size = 0,
    private roots: Uint8Array[] = [],
  ) {}

  copy(): Tree {
    return new Tree(this.size, [...this.roots]);
  }

  push(hash: Uint8Array, width = 1): void {
    let root = hash;
    for (let n = this.size / width; n % 2 === 1; n = (n - 1) / 2) root = node(this.roots.pop() as Uint8Array, root);
    this.roots.push(root);
    this.size += width;
  }

  /** Grows to a size with a hash for each subtree on the way, and reports whether it got there. */
  skip(to: number, hashes: Iterator<string, undefined>): boolean {
    for (const [level] of subtrees(this.size, to)) {
      const hash = fromBase64(hashes.next().value ?? "");
      if (hash?.length !== 32) return false;
      this.push(hash, 2 ** level);
    }
    return this.size === to;
  }

  root(): string {
    if (this.roots.length === 0) return toBase64(sha256(new Uint8Array()));
    return toBase64(this.roots.reduceRight((right, left) => node(left, right)));
  }

  /** Reports whether exactly these hashes lead on to a checkpoint. */
  reaches(checkpoint: Checkpoint, hashes: Iterator<string, undefined>): boolean {
    const rest = this.copy();
    return rest.skip(checkpoint.size, hashes) && hashes.next().done === true && rest.root() === checkpoint.root;
  }
}

/**
 * Proves that a chain's capsules are in the log. A later proof goes on from the last capsule
 * of the one before, so a live session costs only its new capsules, and a log that was
 * rewritten in between fails.
 */
export class Inclusion {
  private tree = new Tree();
  private waiting: { leaf: number; hash: Uint8Array }[] = [];

  constructor(private name: Name) {}

  add(row: Row): void {
    const leaf = JSON.stringify([this.name.agent, this.name.session, row.sequence, row.hash]);
    this.waiting.push({ leaf: row.leaf, hash: sha256(utf8(`\0${leaf}`)) });
  }

  /** Lists the hashes that `prove` needs. */
  wanted(size: number): Subtree[] {
    const wanted: Subtree[] = [];
    let at = this.tree.size;
    for (const { leaf } of this.waiting) {
      wanted.push(...subtrees(at, leaf));
      at = leaf + 1;
    }
    return [...wanted, ...subtrees(at, size)];
  }

  prove(checkpoint: Checkpoint, proof: string[]): boolean {
    const hashes = proof.values();
    for (const { leaf, hash } of this.waiting.splice(0)) {
      if (!this.tree.skip(leaf, hashes)) return false;
      this.tree.push(hash);
    }
    return this.tree.reaches(checkpoint, hashes);
  }
}
