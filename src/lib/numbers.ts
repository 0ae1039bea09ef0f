export const sumValues = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);
