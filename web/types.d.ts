// What the admin API answers, and the part of dygraphs that the charts use.

type KeyAttributes = Record<string, string>;

interface Rates {
  allowed_per_s: number;
  refused_per_s: number;
}

/** A rule, or one key of it. `key` is a hash, and empty for the whole rule. */
interface Subject {
  name: string;
  key?: string;
  attributes?: KeyAttributes;
}

interface FleetNode extends Rates {
  id: string;
  host: string;
  address: string;
  version: string;
  started_ms: number;
  rules: string;
  rules_error: string;
  store_error: string;
  store_round_trip_ms: number;
}

interface Limit extends Rates {
  name: string;
  algorithm: string;
  per: string[];
  shadow: boolean;
  configured: string;
  effective: string;
  source: "rules" | "override" | "adapt" | "order";
  signals: { name: string; value: number | null; sources: number }[];
  ceiling_per_s: number | null;
}

interface Circuit {
  key: string;
  attributes: KeyAttributes;
  state: "closed" | "open" | "half_open";
  forced: Breaker["forced"];
  only_on: string;
  reason: string;
  since_ms: number;
  until_ms: number;
  calls: number;
  failures: number;
  threshold: number;
}

interface Breaker {
  name: string;
  per: string[];
  forced: "" | "trip" | "force-close";
  counts: Record<Circuit["state"], number>;
  circuits: Circuit[];
}

interface Order extends Required<Subject> {
  kind: "set" | "ban" | "trip" | "force-close";
  effect: string;
  given_ms: number;
  until_ms: number | null;
  by: string;
}

interface Change extends Required<Subject> {
  time_ms: number;
  event: string;
  detail: string;
}

interface RefusedKey {
  limit: string;
  attributes: KeyAttributes;
  exact: boolean;
  key: string;
  refusals: number;
}

interface Queue {
  name: string;
  max_length: number;
  counts: { waiting: number; running: number; dead: number; oldest_ms: number } | null;
}

interface DeadJob {
  id: string;
  attempts: number;
  cause: string;
}

interface Status extends Rates {
  now_ms: number;
  node: string;
  store: {
    kind: "redis" | "memory";
    error: string;
    warnings: string[];
    whole_fleet: boolean;
    round_trip_ms: number;
  };
  nodes: FleetNode[];
  policies: (Rates & { name: string; limits: string[]; breaker: string })[];
  limits: Limit[];
  breakers: Breaker[];
  queues: Queue[];
  refused_keys: RefusedKey[];
  orders: Order[];
  order_count: number;
  changes: Change[];
}

interface Traffic {
  first: number;
  last: number;
  series: Record<string, { allowed: number[]; refused: number[]; ceiling: (number | null)[] }>;
}

interface Inspection {
  limits: {
    name: string;
    effective: string;
    state: string;
    limit: number | null;
    remaining: number | null;
    retry_after_ms: number | null;
    reset_after_ms: number;
  }[];
}

interface DygraphPlot {
  drawingContext: CanvasRenderingContext2D;
  allSeriesPoints: { canvasx: number; canvasy: number }[][];
  seriesIndex: number;
  plotArea: { y: number; h: number };
  color: string;
}

declare class Dygraph {
  static PLUGINS: unknown[];
  static Plugins: { Legend: unknown };
  constructor(element: HTMLElement, rows: unknown[], options: object);
  updateOptions(options: object): void;
  resize(): void;
  destroy(): void;
}
