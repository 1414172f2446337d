// The microphone and the speaker.
import type { Levels } from "./types";
import worklet from "./worklet?bundled";

const NO_MICROPHONE = "No microphone was found. Connect one, and start again.";

const REASONS: Record<string, string> = {
  NotAllowedError: "This page may not use the microphone. Allow it in the browser's site settings, and start again.",
  NotFoundError: NO_MICROPHONE,
  OverconstrainedError: NO_MICROPHONE,
  NotReadableError: "The microphone cannot be opened. Another program may be using it.",
};

export interface Sound {
  /** Returns the port on which frames go both ways from now on. */
  port(): MessagePort;
  mute(muted: boolean): void;
  close(): void;
}

/** Call it within a click, or the browser may keep it silent. Its errors are written for the user. */
export async function openSound(onLevels: (levels: Levels) => void, onLost: () => void): Promise<Sound> {
  if (!isSecureContext) {
    throw new Error("A browser gives the microphone only to a page on localhost or HTTPS. Open it by such an address.");
  }
  let context: AudioContext | undefined;
  let stream: MediaStream | undefined;
  const module = URL.createObjectURL(new Blob([worklet], { type: "text/javascript" }));
  const close = (): void => {
    for (const track of stream?.getTracks() ?? []) track.stop();
    void context?.close();
  };
  try {
    context = new AudioContext();
    // Automatic gain would raise a quiet room to what purser takes for speech.
    const audio = { channelCount: 1, echoCancellation: true, noiseSuppression: true, autoGainControl: false };
    stream = await navigator.mediaDevices.getUserMedia({ audio });
    await context.audioWorklet.addModule(module);
    const node = new AudioWorkletNode(context, "call", {
      channelCount: 1,
      channelCountMode: "explicit",
      outputChannelCount: [1],
    });
    node.port.onmessage = ({ data }) => onLevels(data);
    context.createMediaStreamSource(stream).connect(node).connect(context.destination);
    void context.resume();
    const microphone = stream.getAudioTracks()[0] as MediaStreamTrack;
    microphone.onended = onLost;
    return {
      port: () => {
        const { port1, port2 } = new MessageChannel();
        node.port.postMessage(port1, [port1]);
        return port2;
      },
      mute: (muted) => {
        microphone.enabled = !muted;
      },
      close,
    };
  } catch (error) {
    close();
    const { name, message } = error as Error;
    throw new Error(REASONS[name] ?? `This browser cannot make the call: ${message.replace(/\.$/, "")}.`);
  } finally {
    URL.revokeObjectURL(module);
  }
}
