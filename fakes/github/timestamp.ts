export const formatTimestamp = (time: number | string | Date) => `${new Date(time).toISOString().slice(0, 19)}Z`;
