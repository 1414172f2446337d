// Turns what a reader dropped or chose into a bundle: a folder, its files, a zip archive or an exported page.
import { unzipSync } from "fflate";
import { fromBase64 } from "../verify/crypto";
import { Bundle, type Files, INDEX, MANIFEST, Unreadable } from "../verify/files";
import { FileSource } from "./file";

/** A browser holds all of it in memory, twice. */
const MAX_BYTES = 500e6;
const MAX_FILES = 100_000;

const tooLarge = (): Error =>
  new Unreadable("it holds more than 500 MB or 100,000 files, which is too much for a page: use purser verify");

function unzip(archive: Uint8Array): Files {
  const seen = new Set<string>();
  let size = 0;
  try {
    // The first pass unpacks nothing, so that refusal is quick.
    unzipSync(archive, {
      filter: ({ name, originalSize }) => {
        if (seen.has(name)) throw new Unreadable(`the archive has ${name} twice`);
        size += originalSize;
        if (size > MAX_BYTES || seen.add(name).size > MAX_FILES) throw tooLarge();
        return false;
      },
    });
    return new Map(Object.entries(unzipSync(archive, { filter: ({ name }) => name.endsWith(".json") })));
  } catch (error) {
    throw error instanceof Unreadable ? error : new Unreadable("the zip archive is damaged");
  }
}

/** An archive or a drop may have the bundle in a folder. */
function rooted(files: Files): Files {
  const [top = ""] = [...files.keys()]
    .flatMap((path) =>
      [MANIFEST, INDEX].filter((name) => `/${path}`.endsWith(`/${name}`)).map((name) => path.slice(0, -name.length)),
    )
    .sort((a, b) => a.length - b.length);
  return new Map(
    [...files].filter(([path]) => path.startsWith(top)).map(([path, bytes]) => [path.slice(top.length), bytes]),
  );
}

export function openEmbedded(name: string, base64: string): FileSource {
  const archive = fromBase64(base64.replace(/\s/g, ""));
  if (!archive) throw new Unreadable("the bundle in the page is damaged");
  return new FileSource(name, new Bundle(rooted(unzip(archive))));
}

/** Of an exported page only the bundle is read. Nothing in it runs. */
function openSingle(name: string, bytes: Uint8Array): FileSource {
  if (bytes[0] === 0x50 && bytes[1] === 0x4b) return new FileSource(name, new Bundle(rooted(unzip(bytes))));
  const found = [
    ...new TextDecoder().decode(bytes).matchAll(/^<script type="application\/zip" id="bundle">([^<]*)</gm),
  ];
  if (found.length > 1) throw new Unreadable("the page holds more than one bundle");
  if (found[0]) return openEmbedded(name, found[0][1] ?? "");
  throw new Unreadable("it is no bundle: give a bundle's whole folder, its zip archive or an exported page");
}

export async function openFiles(chosen: [path: string, file: File][]): Promise<FileSource> {
  if (chosen.length > MAX_FILES || chosen.reduce((sum, [, file]) => sum + file.size, 0) > MAX_BYTES) throw tooLarge();
  const files: Files = new Map();
  for (const [path, file] of chosen) files.set(path, new Uint8Array(await file.arrayBuffer()));
  const [[path, bytes] = ["", new Uint8Array()]] = files;
  if (files.size <= 1) return openSingle(path, bytes);
  return new FileSource(
    path.includes("/") ? (path.split("/")[0] ?? "") : `${files.size} files`,
    new Bundle(rooted(files)),
  );
}

/** Lists a drop's files, those in folders too. Call it while the event lasts. */
export async function dropped(transfer: DataTransfer): Promise<[string, File][]> {
  const entries = [...transfer.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  const files: [string, File][] = entries.length > 0 ? [] : [...transfer.files].map((file) => [file.name, file]);
  for (const entry of entries) {
    if (entries.length > MAX_FILES) throw tooLarge();
    if (entry.isFile) {
      files.push([
        entry.fullPath.slice(1),
        await new Promise((got, failed) => (entry as FileSystemFileEntry).file(got, failed)),
      ]);
      continue;
    }
    const reader = (entry as FileSystemDirectoryEntry).createReader();
    const next = (): Promise<FileSystemEntry[]> => new Promise((got, failed) => reader.readEntries(got, failed));
    for (let more = await next(); more.length > 0; more = await next()) entries.push(...more);
  }
  return files;
}
