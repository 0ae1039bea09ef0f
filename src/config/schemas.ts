import { z } from "zod";

const ITEM_MESSAGE = 'must be an issue or pull request, as `12` or `"#12"`';

/** An issue or pull request number, written as `12` or `"#12"`. */
export const itemRefSchema = z.union(
  [
    z.int32(ITEM_MESSAGE).positive(ITEM_MESSAGE),
    z
      .string()
      .trim()
      .regex(/^#?[1-9]\d{0,8}$/, ITEM_MESSAGE)
      .transform((ref) => Number(ref.replace("#", ""))),
  ],
  ITEM_MESSAGE,
);

/** Creates a strict object schema that treats a null known key (a list with every entry commented out) as absent. */
export function createSectionSchema<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.preprocess((value) => {
    if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).filter(([key, entry]) => entry !== null || !(key in shape)));
  }, z.strictObject(shape));
}
