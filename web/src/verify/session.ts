// Checks one session as its capsules arrive, for a reader who is waiting.
import { ChainCheck } from "./chain";
import type { Checkpoint, Subtree } from "./log";
import { Ledger, listedKeys } from "./trust";
import type { Basis, Checked, Fault, Name, Row } from "./types";

export const BAD_CHECKPOINT = "the checkpoint is not signed by this ledger's log key";
export const NOT_INCLUDED = "its capsules are not those that the signed checkpoint covers";

/** What is known so far. */
export interface Standing {
  /** The key to pin, and then those that it handed over to. */
  keys: string[];
  checkpoint?: Checkpoint;
  erasures: number;
  fault?: Fault;
}

export class SessionCheck {
  private ledger?: Ledger;
  private chain?: ChainCheck;
  private checkpoint?: Checkpoint;
  private checkpointFault?: Fault;
  private used = new Set<string>();

  /** Begins a round. In a later one, `basis.own` has only the new rows. */
  async trust(name: Name, basis: Basis, pin: string): Promise<Standing> {
    if (basis.format === "agent-capsule") {
      this.chain ??= new ChainCheck(name, listedKeys(basis.key, basis.keys, pin), "nowhere");
      return this.standing();
    }
    this.ledger ??= new Ledger(basis.partial, pin);
    this.chain ??= new ChainCheck(name, this.ledger, basis.excerpt ? "before" : "nowhere");
    this.checkpoint = undefined;
    // The own chain may have grown since the checkpoint was read, whose size is not yet believed.
    const size = basis.partial ? Infinity : Number(basis.checkpoint.split("\n")[1]) || Infinity;
    await this.ledger.learn(basis.own.filter((row) => row.leaf < size));
    this.checkpoint = await this.ledger.checkpoint(basis.checkpoint);
    if (!this.checkpoint) this.checkpointFault = { reason: BAD_CHECKPOINT };
    return this.standing();
  }

  async add(rows: Row[]): Promise<{ checked: Checked[]; standing: Standing }> {
    const checked = (await this.chain?.add(rows)) ?? [];
    for (const { key, header } of checked) if (key && header) this.used.add(key);
    return { checked, standing: this.standing() };
  }

  /** Lists the hashes that `prove` needs, for the own chain and for the session. */
  wanted(): [own: Subtree[], session: Subtree[]] | undefined {
    if (!this.checkpoint || !this.ledger || !this.chain || this.standing().fault) return undefined;
    return [this.ledger.own.inclusion.wanted(this.checkpoint.size), this.chain.inclusion.wanted(this.checkpoint.size)];
  }

  prove(own: string[], session: string[]): Standing {
    const prove = (chain: ChainCheck | undefined, proof: string[]): void => {
      if (!this.checkpoint || !chain?.inclusion.prove(this.checkpoint, proof)) chain?.fail(NOT_INCLUDED);
    };
    prove(this.ledger?.own, own);
    prove(this.chain, session);
    return this.standing();
  }

  private standing(): Standing {
    const { ledger } = this;
    return {
      keys: ledger ? ledger.epochs.map((epoch) => epoch.key) : [...this.used],
      checkpoint: this.checkpoint,
      erasures: ledger?.erasures ?? 0,
      fault: ledger?.rootFault ?? this.checkpointFault ?? ledger?.own.fault ?? this.chain?.fault,
    };
  }
}
