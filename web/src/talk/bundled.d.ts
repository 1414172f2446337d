// vite.config.ts provides these.
declare module "*?bundled" {
  const text: string;
  export default text;
}
