// Hashes and signatures, with the verdicts of Go's crypto/ed25519.
import { Point } from "@noble/ed25519";
import { sha512 } from "@noble/hashes/sha2.js";
import { sha3_256 } from "@noble/hashes/sha3.js";
import { bytesToHex, concatBytes, hexToBytes } from "@noble/hashes/utils.js";

export type Bytes = Uint8Array<ArrayBuffer>;

const encoder = new TextEncoder();

export const utf8 = (text: string): Bytes => encoder.encode(text);

export const capsuleHash = (text: string): string => bytesToHex(sha3_256(utf8(text)));

export const isKey = (hex: string): boolean => /^[0-9a-f]{64}$/.test(hex);

export const fingerprint = (key: string): string => key.slice(0, 16);

export const toBase64 = (bytes: Uint8Array): string => btoa(String.fromCharCode(...bytes));

/** Returns nothing unless the text is standard base64 with padding. */
export function fromBase64(text: string): Bytes | undefined {
  if (text.length % 4 !== 0 || /[^A-Za-z0-9+/=]/.test(text)) return undefined;
  try {
    const raw = atob(text);
    const bytes = new Uint8Array(raw.length);
    for (let i = 0; i < raw.length; i++) bytes[i] = raw.charCodeAt(i);
    return bytes;
  } catch {
    return undefined;
  }
}

type Check = (message: Bytes, signature: Bytes) => boolean | Promise<boolean>;

const littleEndian = (bytes: Uint8Array): bigint => BigInt(`0x${bytesToHex(bytes.slice().reverse())}`);

/**
 * Checks signatures where the browser cannot: it is old, or the page came over plain HTTP.
 * noble's own `verify` multiplies by the cofactor, and so accepts signatures that Go refuses.
 */
export function portableCheck(key: Bytes): Check {
  const order = Point.CURVE().n;
  let negated: Point;
  try {
    negated = Point.fromBytes(key, true).negate();
  } catch {
    return () => false;
  }
  return (message, signature) => {
    const r = signature.subarray(0, 32);
    const s = littleEndian(signature.subarray(32));
    if (s >= order) return false;
    const k = littleEndian(sha512(concatBytes(r, key, message))) % order;
    return Point.BASE.multiplyUnsafe(s).add(negated.multiplyUnsafe(k)).toHex() === bytesToHex(r);
  };
}

async function bestCheck(key: Bytes): Promise<Check> {
  try {
    const imported = await crypto.subtle.importKey("raw", key, "Ed25519", false, ["verify"]);
    return (message, signature) => crypto.subtle.verify("Ed25519", imported, signature, message);
  } catch {
    return portableCheck(key);
  }
}

const checks = new Map<string, Promise<Check>>();

/** Reports whether a key signed a text. Key and signature are in lower-case hex. */
export async function signed(key: string, text: string, signature: string): Promise<boolean> {
  if (!isKey(key) || !/^[0-9a-f]{128}$/.test(signature)) return false;
  const check = checks.get(key) ?? bestCheck(hexToBytes(key) as Bytes);
  checks.set(key, check);
  return (await check)(utf8(text), hexToBytes(signature) as Bytes);
}
