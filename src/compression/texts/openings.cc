#include "compression/texts/openings.h"

#include <array>

namespace pippin {
namespace {

constexpr std::array kQuestions{
    "Why did the Roman Empire fall?",
    "Write a Python function that merges two sorted lists.",
    "I feel anxious before exams. What can I do?",
    "What is 17 times 24? Show your steps.",
    "Plan a weekend in Lisbon on a small budget.",
    "¿Por qué es azul el cielo?",
    "Draft a polite email that asks for a deadline to be moved.",
    "My laptop will not start. How do I find out why?",
    "Give me a recipe for lentil soup.",
    "Write a poem about autumn.",
    "Return a JSON object that describes a book.",
    "Explain to a child how vaccines work.",
    "Translate into French: The meeting was moved to Thursday.",
};

constexpr std::array kCode{
    "import os\nimport sys\n\n\nclass",
    "#include <stdio.h>\n\nstatic int",
    "        if not isinstance(value,",
    "{\n  \"name\":",
    "export async function",
    "    def _parse(self, text, start):\n        \"\"\"",
    "public class Account {\n    private",
    "## Installation\n\n",
    "#!/bin/sh\nset -e\n",
    "<!DOCTYPE html>\n<html",
    "SELECT c.name, SUM(",
};

constexpr std::array kProse{
    "This Agreement is made between",
    "\"Where have you been?\" she",
    "The function returns",
    "Shares fell on Tuesday after",
    "Theorem 2. Let $",
    "In 1848,",
    "The patient, a 54-year-old",
    "Section 4. Liability. The",
    "It was nearly dark when",
    "Abstract. We study",
    "lol i cant believe",
    "Step 1: Remove the",
    "| Year | Sales |",
    "In the second half, the",
    "Solve 3x + 7 = 22.\n",
    "The court held that",
    "Photosynthesis is",
};

constexpr std::array kOtherLanguages{
    "Die Regierung hat am Mittwoch beschlossen, dass",
    "Il était une fois, dans un petit village,",
    "今天的天气很好，我们",
    "La historia de la ciudad comienza en",
    "Вчера вечером мы",
    "Secondo gli esperti, il problema",
    "東京の駅で",
    "Als sie am Abend nach Hause kam, war die Tür",
    "O governo anunciou nesta terça-feira que",
    "Selon une étude publiée hier, les habitants",
    "De gemeente wil volgend jaar beginnen met",
};

}  // namespace

std::vector<Ints> openings(Tokenizer& tokenizer, int64_t count) {
  struct Kind {
    std::span<const char* const> texts;
    bool is_chat = false;
    size_t used = 0;
  };
  Kind questions{kQuestions, /*is_chat=*/true};
  Kind code{kCode};
  Kind prose{kProse};
  Kind foreign{kOtherLanguages};
  const std::array turns{&prose, &code, &questions, &foreign, &prose, &code, &questions, &foreign};
  std::vector<Ints> all;
  for (int64_t i = 0; i < count; ++i) {
    Kind& kind = *turns[i % turns.size()];
    const char* text = kind.texts[kind.used++ % kind.texts.size()];
    all.push_back(kind.is_chat ? tokenizer.encode_prompt(text) : tokenizer.encode(text));
  }
  return all;
}

}  // namespace pippin
