// A detector gives a box, a label and a score for each object.
#include "tasks/objects.h"
#include "tasks/parts.h"

namespace pippin::tasks {

void plan_detect(const Brief& brief, Plan& plan) {
  plan_picture(brief, plan);
  plan_labels(brief, plan);
  const Head head = brief.declared.head;
  if (is_yolo(brief.declared)) return plan_yolo(brief, plan, Detail::kNone);
  if (head == Head::kDetr || head == Head::kFocalDetr) return plan_detr(brief, plan);
  if (head == Head::kBlazeFace) return plan_blaze_face(brief, plan);
  if (brief.gives_steps() || brief.gives("detector")) return;
  if (brief.model.op_counts.contains("TFLite_Detection_PostProcess"))
    return plan_finished_ssd(brief, plan);
  plan.ask(fmt::format("the form of the boxes among {}", listed_outputs(brief.model)),
           {"detector", "xyxy,normalized"});
  if (brief.model.signature.outputs.size() == 1)
    plan.ask("the steps that part boxes from scores", {"post", "transpose([0,2,1]),split_boxes"});
}

}  // namespace pippin::tasks
