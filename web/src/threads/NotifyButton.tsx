import { Bell, BellOff } from "lucide-react";
import { useState, type ReactNode } from "react";
import { usePreference } from "../lib/kept";
import { IconButton } from "../ui/common";

/** Turns notifications of new requests on and off. A browser offers them only over HTTPS or on localhost. */
export function NotifyButton(): ReactNode {
  const offered = isSecureContext && "Notification" in window;
  const [wanted, setWanted] = usePreference<boolean>("notify");
  const [permission, setPermission] = useState(offered ? Notification.permission : "denied");
  if (!offered) return null;
  const on = wanted === true && permission === "granted";
  async function turnOn(): Promise<void> {
    setPermission(await Notification.requestPermission());
    setWanted(true);
  }
  return (
    <IconButton
      icon={on ? Bell : BellOff}
      label={wanted && permission === "denied" ? "The browser blocks notifications" : "Notify me of new requests"}
      aria-pressed={on}
      onClick={() => (on ? setWanted(undefined) : void turnOn())}
    />
  );
}
