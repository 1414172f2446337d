// A worker that holds one socket, so that audio never waits while the page draws a long session.
// It is given the address, then orders as text and the worklet's port. It gives each state
// as text, and null at the end.
import { RATE } from "./signal";

let socket: WebSocket;
let worklet: MessagePort | undefined;

function open(url: string, protocols: string[]): void {
  socket = new WebSocket(url, protocols);
  socket.binaryType = "arraybuffer";
  socket.onmessage = ({ data }) => (typeof data === "string" ? postMessage(data) : worklet?.postMessage(data, [data]));
  socket.onclose = () => postMessage(null);
}

/** Speech that is over a second late is dropped. */
function send(frame: ArrayBuffer): void {
  if (socket.readyState === WebSocket.OPEN && socket.bufferedAmount < 2 * RATE) socket.send(frame);
}

self.onmessage = ({ data }: MessageEvent<string | MessagePort | { url: string; protocols: string[] }>) => {
  if (typeof data === "string") socket.send(data);
  else if (data instanceof MessagePort) {
    worklet?.close();
    worklet = data;
    worklet.onmessage = (frame) => send(frame.data);
  } else open(data.url, data.protocols);
};
