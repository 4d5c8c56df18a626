const PATHS = {
  flow: "M3 7h6l6 10h6M3 17h6M15 7h6M18 4l3 3-3 3M18 14l3 3-3 3",
  table: "M4 5h16v14H4zM4 10h16M10 10v9",
  letter: "M4 6h16v12H4zM4 7l8 6 8-6",
  code: "M5 7l5 5-5 5M13 17h6",
  plug: "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3",
  box: "M4 8l8-4 8 4v8l-8 4-8-4zM4 8l8 4 8-4M12 12v8",
  upload: "M12 16V4M7 9l5-5 5 5M4 16v4h16v-4",
  play: "M8 5l11 7-11 7z",
  pause: "M9 5v14M15 5v14",
  plus: "M12 5v14M5 12h14",
  check: "M5 13l4 4L19 7",
  close: "M6 6l12 12M18 6L6 18",
  alert: "M12 4l9 16H3zM12 10v4M12 17v.1",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  theme: "M12 4a8 8 0 1 0 8 9 6 6 0 0 1-8-9z",
  exit: "M10 4H5v16h5M15 8l4 4-4 4M9 12h10",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
