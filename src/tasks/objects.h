// The steps from a detector's head to its objects, for the tasks that find them.
#pragma once

#include "tasks/task.h"

namespace pippin::tasks {

/// What an object has beside its box.
enum class Detail : uint8_t { kNone, kKeypoints, kMask };

/// For Ultralytics' heads, with or without their own suppression.
void plan_yolo(const Brief& brief, Plan& plan, Detail detail);
void plan_detr(const Brief& brief, Plan& plan);
void plan_blaze_face(const Brief& brief, Plan& plan);
/// For TFLite's own post-processing of an SSD.
void plan_finished_ssd(const Brief& brief, Plan& plan);

inline bool is_yolo(const Declared& declared) {
  return declared.head == Head::kYolo || declared.head == Head::kYoloFinished;
}

}  // namespace pippin::tasks
