// Shrinks a large picture before it is sent. A proxy such as nginx refuses any body over 1 MB by default.

const MOST_BYTES = 1e6, QUALITY = 0.85;
// The networks see 256 pixels. The larger sides leave enough of them in a small box.
const SIDES = [2400, 1600, 1000];

async function asJpeg(bitmap, side) {
  const scale = Math.min(1, side / Math.max(bitmap.width, bitmap.height));
  const [width, height] = [bitmap.width, bitmap.height].map((length) => Math.max(1, Math.round(length * scale)));
  const canvas = new OffscreenCanvas(width, height), pen = canvas.getContext("2d");
  Object.assign(pen, { fillStyle: "#fff", imageSmoothingQuality: "high" });
  pen.fillRect(0, 0, width, height); // What is transparent would turn black.
  pen.drawImage(bitmap, 0, 0, width, height);
  return canvas.convertToBlob({ type: "image/jpeg", quality: QUALITY });
}

// Returns a smaller upright copy under the same name, or the file itself if it is small or no browser's format.
export async function shrunk(file) {
  const bitmap = file.size > MOST_BYTES && (await createImageBitmap(file).catch(() => null));
  if (!bitmap) return file;
  try {
    let copy;
    for (const side of SIDES) if ((copy = await asJpeg(bitmap, side)).size <= MOST_BYTES) break;
    return new File([copy], file.name, { type: copy.type });
  } finally {
    bitmap.close();
  }
}
