"""What the vision and detection steps should give, from Pillow and NumPy."""

import numpy as np
from PIL import Image


def to_image(picture):
    return Image.fromarray(picture[0].transpose(1, 2, 0))


def from_image(image):
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)[None]


def resized(picture, height, width, kind=Image.Resampling.BILINEAR):
    """In floats, plane by plane. Pillow always antialiases."""
    planes = [Image.fromarray(plane.astype(np.float32)) for plane in picture[0]]
    return np.stack([plane.resize((width, height), kind) for plane in planes])[None]


def sampled(picture, height, width):
    """Linear interpolation at the pixels' centres, with no antialiasing."""
    for axis, length in ((2, height), (3, width)):
        old = np.arange(picture.shape[axis])
        places = (np.arange(length) + 0.5) * len(old) / length - 0.5
        weights = np.stack([np.interp(places, old, row) for row in np.eye(len(old))])
        picture = np.moveaxis(np.tensordot(picture, weights, (axis, 0)), -1, axis)
    return picture


def as_bytes(x):
    return np.clip(np.round(x), 0, 255).astype(np.uint8)


def overlap(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def corners(centred):
    centre, size = centred[..., :2], centred[..., 2:]
    return np.concatenate([centre - size / 2, centre + size / 2], -1)


def nms(boxes, scores, iou, score, max_boxes, background=None):
    """Boxes, scores, classes and the count, for each item of the batch."""
    batch = len(boxes)
    best = np.zeros((batch, max_boxes, 4)), np.zeros((batch, max_boxes))
    classes = np.full((batch, max_boxes), -1)
    for item in range(batch):
        kept = []
        for place in np.argsort(-scores[item], axis=None):
            row, label = np.unravel_index(place, scores[item].shape)
            rivals = [box for box, other in kept if other == label]
            eligible = scores[item, row, label] > score and label != background
            clear = all(overlap(boxes[item, row], box) <= iou for box in rivals)
            if eligible and clear and len(kept) < max_boxes:
                best[0][item, len(kept)] = boxes[item, row]
                best[1][item, len(kept)] = scores[item, row, label]
                classes[item, len(kept)] = label
                kept.append((boxes[item, row], label))
    return [*best, classes, (classes >= 0).sum(1)]
