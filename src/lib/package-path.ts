import { fileURLToPath } from "node:url";

/** Resolves `path` against the package root, in a checkout or an installed package. */
export const resolvePackagePath = (path: string): string => fileURLToPath(new URL(`../../${path}`, import.meta.url));
