/** Returns `array` if `index` is in bounds, otherwise a copy of length max(2 * array.length, index + 1). */
export function ensureCapacity(array: Int32Array, index: number): Int32Array {
  if (index < array.length) return array;
  const resized = new Int32Array(Math.max(2 * array.length, index + 1));
  resized.set(array);
  return resized;
}

/** A list of `length` values occupies a block of 2 ** sizeClass values. An empty list has its own class, 32. */
const getSizeClass = (length: number): number => 32 - Math.clz32(length - 1);

export interface IntegerListsSnapshot {
  values: Int32Array;
  spans: Int32Array;
  freeBlocks: number[][];
}

/**
 * Integer lists keyed by dense ids, allocated in one typed array. Millions of ordinary arrays would use several times
 * the memory and lengthen every garbage collection.
 */
export class IntegerLists {
  #values: Int32Array;
  #allocatedLength: number;
  /** Each list's start and length, interleaved for cache locality. */
  #spans: Int32Array;
  /** A free list of block offsets for each size class. */
  readonly #freeBlocks: number[][];

  constructor(snapshot?: IntegerListsSnapshot) {
    this.#values = snapshot?.values ?? new Int32Array(0);
    this.#allocatedLength = this.#values.length;
    this.#spans = snapshot?.spans ?? new Int32Array(0);
    this.#freeBlocks = snapshot?.freeBlocks ?? Array.from({ length: 32 }, () => []);
  }

  createSnapshot(): IntegerListsSnapshot {
    return { values: this.#values.slice(0, this.#allocatedLength), spans: this.#spans, freeBlocks: this.#freeBlocks };
  }

  /** The backing array, for hot loops that cannot allocate a view per list. Valid until the next mutation. */
  get values(): Int32Array {
    return this.#values;
  }

  getStart(id: number): number {
    return this.#spans[2 * id] ?? 0;
  }

  getLength(id: number): number {
    return this.#spans[2 * id + 1] ?? 0;
  }

  getEnd(id: number): number {
    return this.getStart(id) + this.getLength(id);
  }

  /** Returns a view that is valid until the next mutation. */
  get(id: number): Int32Array {
    return this.#values.subarray(this.getStart(id), this.getEnd(id));
  }

  push(id: number, value: number): void {
    this.#spans = ensureCapacity(this.#spans, 2 * id + 1);
    this.#resize(id, this.getLength(id) + 1);
    this.#values[this.getEnd(id) - 1] = value;
  }

  removeAt(id: number, index: number): void {
    this.get(id).copyWithin(index, index + 1);
    this.#resize(id, this.getLength(id) - 1);
  }

  #resize(id: number, length: number): void {
    const start = this.getStart(id);
    const oldLength = this.getLength(id);
    this.#spans[2 * id + 1] = length;
    if (getSizeClass(length) === getSizeClass(oldLength)) return;
    if (length > 0) this.#spans[2 * id] = this.#allocateBlock(getSizeClass(length));
    if (oldLength === 0) return;
    this.#values.copyWithin(this.getStart(id), start, start + Math.min(length, oldLength));
    this.#freeBlocks[getSizeClass(oldLength)]?.push(start);
  }

  #allocateBlock(sizeClass: number): number {
    const freeBlock = this.#freeBlocks[sizeClass]?.pop();
    if (freeBlock !== undefined) return freeBlock;
    const start = this.#allocatedLength;
    this.#allocatedLength += 1 << sizeClass;
    this.#values = ensureCapacity(this.#values, this.#allocatedLength);
    return start;
  }
}
