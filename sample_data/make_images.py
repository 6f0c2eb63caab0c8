"""Write a small image dataset here, with YOLO labels and a table of it. Needs Pillow."""

import random
from pathlib import Path

from PIL import Image, ImageDraw

random.seed(0)
table = ["image,patient"]
for number in range(40):
    name, image, boxes = f"{('cat', 'dog')[number % 2]}/p{number // 4}_{number}", Image.new("RGB", (100, 100)), []
    for _ in range(random.randint(2, 6)):
        x, y, kind = random.randint(10, 90), random.randint(10, 90), random.randrange(3)
        ImageDraw.Draw(image).ellipse((x - 10, y - 10, x + 10, y + 10), ("red", "lime", "white")[kind])
        boxes.append(f"{kind} {x / 100} {y / 100} 0.2 0.2\n")
    for folder in ("images", "labels"):
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
    image.save(f"images/{name}.jpg")
    Path(f"labels/{name}.txt").write_text("".join(boxes))
    table.append(f"images/{name}.jpg,p{number // 4}")
Path("scans.csv").write_text("\n".join(table) + "\n")
