// Tells the shop this device's time zone, unless the operator has chosen one.

const hasZone = () => /(^|; )seckill_zone=/.test(document.cookie);

if (!hasZone()) {
  const clock = new Intl.DateTimeFormat("en", { timeZoneName: "longOffset" });
  const name = clock.resolvedOptions().timeZone;
  const offset = clock.formatToParts().find((part) => part.type === "timeZoneName")?.value;
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs HTTPS, and a classroom has none
  document.cookie = `seckill_zone=${name}|${offset}; path=/admin; samesite=lax`;
  if (hasZone() && document.getElementById("zone-shown")?.textContent !== name) location.reload();
}
