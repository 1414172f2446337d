import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { Hold, Listing, Source } from "../source/source";
import type { Name } from "../verify/types";

/** What every view may use. */
export interface Shared {
  source: Source;
  listing?: Listing;
  /** The key that the reader expects, if any. */
  pin: string;
  setPin(key: string): void;
  holds: Hold[];
  mayAnswer: boolean;
  /** Counts up as the ledger grows. */
  version: number;
  listeners: Set<(names: Name[] | undefined) => void>;
}

export const SharedContext = createContext<Shared | undefined>(undefined);

export const useShared = (): Shared => useContext(SharedContext) as Shared;

export interface Loaded<T> {
  value?: T;
  error?: Error;
  busy: boolean;
}

/**
 * Loads anew when `inputs` change, and keeps the old value meanwhile. A new `version` waits
 * for the load in progress, so that a busy ledger cannot starve it.
 */
export function useLoaded<T>(load: (signal: AbortSignal) => Promise<T>, inputs: unknown[], version = 0): Loaded<T> {
  const [state, setState] = useState<Loaded<T>>({ busy: true });
  const [caughtUp, setCaughtUp] = useState(version);
  const busy = useRef(true);
  useEffect(() => {
    if (!busy.current) setCaughtUp(version);
  }, [version, state]);
  useEffect(() => {
    const control = new AbortController();
    const settle = (next: (old: Loaded<T>) => Loaded<T>): void => {
      if (control.signal.aborted) return;
      busy.current = false;
      setState(next);
    };
    busy.current = true;
    setState((old) => ({ ...old, busy: true }));
    load(control.signal).then(
      (value) => settle(() => ({ value, busy: false })),
      (error) => settle((old) => ({ value: old.value, error, busy: false })),
    );
    return () => control.abort();
  }, [...inputs, caughtUp]);
  return state;
}

/** Moves the focus, unless the reader is in a field: what asks for it may have been verified only just now. */
export function offerFocus(element: HTMLElement | null | undefined): void {
  if (!document.activeElement?.matches("input, select, textarea")) element?.focus({ preventScroll: true });
}

/** Hears single keys, unless the reader is typing. The handler says whether it took the key. */
export function useKeys(handle: (key: string) => boolean): void {
  const latest = useRef(handle);
  latest.current = handle;
  useEffect(() => {
    const listen = (event: KeyboardEvent): void => {
      const typing = (event.target as Element).closest("input, select, textarea, dialog") !== null;
      if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
      if (latest.current(event.key)) event.preventDefault();
    };
    addEventListener("keydown", listen);
    return () => removeEventListener("keydown", listen);
  }, []);
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title.slice(0, 80)} · purser`;
  }, [title]);
}
