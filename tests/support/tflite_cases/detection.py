"""Non-maximum suppression."""

import numpy as np
from flatbuffers import flexbuffers

from tflite_cases.specs import case, const, floats
from tflite_models import (
    F32,
    I32,
)


def detection_cases():
    corners = floats(12, 2, low=0, high=0.5)
    boxes = np.concatenate([corners, corners + floats(12, 2, low=0.3, high=0.6)], 1)
    operands = [boxes, floats(12, low=0, high=1), 8, const(F32(0.4)), const(F32(0.2))]
    case("NON_MAX_SUPPRESSION_V4", operands, out=[I32, I32])
    case("NON_MAX_SUPPRESSION_V5", [*operands, const(F32(0))], out=[I32, F32, I32])
    soft = [*operands[:3], const(F32(0.8)), const(F32(0.2)), const(F32(0.25))]
    case("NON_MAX_SUPPRESSION_V5", soft, out=[I32, F32, I32])
    for regular in (False, True):
        options = {
            "max_detections": 4,
            "max_classes_per_detection": 1,
            "detections_per_class": 2,
            "use_regular_nms": regular,
            "nms_score_threshold": 0.3,
            "nms_iou_threshold": 0.5,
            "num_classes": 3,
            **{"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0},
        }
        operands = [
            floats(1, 12, 4),
            floats(1, 12, 4, low=0, high=1),
            const(floats(12, 4, low=0.2, high=0.8)),
        ]
        case(
            "TFLite_Detection_PostProcess",
            operands,
            out=[F32] * 4,
            custom=bytes(flexbuffers.Dumps(options)),
        )
