import { elementScroll, measureElement, useVirtualizer } from "@tanstack/react-virtual";
import {
  useCallback,
  useEffect,
  useEffectEvent,
  useLayoutEffect,
  useRef,
  type ComponentProps,
  type ReactNode,
} from "react";

interface Props<T> extends Omit<ComponentProps<"div">, "children"> {
  items: T[];
  /** The estimated height of a row. Rows are measured once they are rendered. */
  rowHeight: number;
  keyOf?: (item: T) => string | number;
  /** The index of a row to scroll to, whenever it changes. */
  reveal?: number;
  /** Keeps the end in view as the list grows, until the user scrolls up. A new value scrolls to the end again. */
  followEnd?: string;
  /** Keeps the top row in place when rows of the usual height are added or removed above it. It needs `keyOf`. */
  anchored?: boolean;
  onUserScroll?: () => void;
  children: (item: T, index: number) => ReactNode;
}

/** A list of any length. Only the rows near the viewport are rendered. */
export function VirtualList<T>(props: Props<T>): ReactNode {
  const {
    items,
    rowHeight,
    keyOf,
    reveal = -1,
    followEnd,
    anchored,
    onUserScroll,
    children,
    className = "",
    ...rest
  } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const atEnd = useRef(true);
  const lastTop = useRef(0);

  /** Takes a move up from `lastTop` for the user's. Every scroll by code must therefore set `lastTop`. */
  function noteScroll({ scrollTop, scrollHeight, clientHeight }: HTMLElement): void {
    if (scrollHeight - scrollTop - clientHeight < 8) atEnd.current = true;
    else if (scrollTop < lastTop.current) atEnd.current = false;
    lastTop.current = scrollTop;
  }

  const getItemKey = useCallback((index: number) => keyOf?.(items[index] as T) ?? index, [items, keyOf]);
  const list = useVirtualizer({
    count: items.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => rowHeight,
    getItemKey,
    // In a hidden pane every row measures zero, and a list of zero height would never render a row again.
    measureElement: (row, entry, list) =>
      row.checkVisibility()
        ? measureElement(row, entry, list)
        : (list.measurementsCache[list.indexFromElement(row)]?.size ?? rowHeight),
    // The virtualizer scrolls up when a row above the viewport measures less than its estimate. On a busy page,
    // that scroll's event comes before the render that returns to the end.
    scrollToFn(offset, options, list) {
      if (!list.scrollElement) return;
      noteScroll(list.scrollElement);
      elementScroll(offset, options, list);
      lastTop.current = list.scrollElement.scrollTop;
    },
    overscan: Math.ceil(600 / rowHeight),
    initialOffset: followEnd === undefined ? 0 : items.length * rowHeight,
    useFlushSync: false,
  });

  const shown = useRef(items);
  useLayoutEffect(() => {
    const [element, before] = [scroller.current, shown.current];
    shown.current = items;
    if (!anchored || !keyOf || !element?.scrollTop || before === items) return;
    const from = Math.floor(element.scrollTop / rowHeight);
    const top = before[from];
    const to = top === undefined ? -1 : items.findIndex((item) => keyOf(item) === keyOf(top));
    if (to >= 0 && to !== from) lastTop.current = element.scrollTop += (to - from) * rowHeight;
  }, [items, anchored, keyOf, rowHeight]);
  useEffect(() => {
    if (reveal >= 0) list.scrollToIndex(reveal);
  }, [list, reveal]);
  useLayoutEffect(() => {
    atEnd.current = true;
  }, [followEnd]);
  const keepAtEnd = useEffectEvent(() => {
    const element = scroller.current;
    if (element && followEnd !== undefined && atEnd.current) {
      element.scrollTop = element.scrollHeight;
      lastTop.current = element.scrollTop;
    }
  });
  useLayoutEffect(() => keepAtEnd());
  useEffect(() => {
    const resizes = new ResizeObserver(() => keepAtEnd());
    if (scroller.current) resizes.observe(scroller.current);
    return () => resizes.disconnect();
  }, []);

  const rows = list.getVirtualItems();
  return (
    <div
      ref={scroller}
      className={`virtual-list ${className}`}
      tabIndex={0}
      onScroll={({ currentTarget }) => {
        if (Math.abs(currentTarget.scrollTop - lastTop.current) > 1) onUserScroll?.();
        noteScroll(currentTarget);
      }}
      {...rest}
    >
      <div style={{ height: list.getTotalSize(), paddingTop: rows[0]?.start }}>
        {rows.map(({ index, key }) => (
          <div key={key} data-index={index} ref={list.measureElement}>
            {children(items[index] as T, index)}
          </div>
        ))}
      </div>
    </div>
  );
}
