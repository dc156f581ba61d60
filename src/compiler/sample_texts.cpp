#include "compiler/sample_texts.h"

namespace ingot {

std::string_view calibration_text() {
  return R"(Why do rivers bend?

A river rarely runs straight for long. Water on the outside of a curve moves faster and eats into the bank, while
sand settles on the inside, so that every small bend tends to grow. After a flood in 1876, the Mississippi cut
through one such loop and left the town of Vicksburg without a harbor.

User: My laptop won't start, and I have an interview tomorrow. What should I do?
Assistant: Sorry to hear that! Try these steps:
1. **Check the charger.** Is its light on?
2. Hold the power button for 30 seconds, then press it again.

```python
def merge_counts(paths: list[str], limit=10):
    """Return the most common words."""
    counts = {}
    for path in paths:
        with open(path, encoding="utf-8") as f:
            for word in f.read().lower().split():
                counts[word] = counts.get(word, 0) + 1
    return sorted(counts.items(), key=lambda kv: -kv[1])[:limit]
```

今天早上下了一场大雨,我们只好把会议改到下午三点。请问从这里到火车站怎么走?

A train covers 240 km in 3 hours, so its speed is 240 / 3 = 80 km/h. Solve $x^2 - 5x + 6 = 0$: since
$(x - 2)(x - 3) = 0$, the answer is $x \in \{2, 3\}$. Therefore $\frac{d}{dx} \sin(x^2) = 2x \cos(x^2)$.

"You're late," she said, without looking up from the stove. He hung his wet coat by the door and wondered how much
she already knew. Outside, the dog had begun to bark at something in the orchard, and neither of them moved.

La ciudad creció alrededor del puerto, donde cada mañana los pescadores venden lo que han traído. Nous avons
décidé de partir plus tôt, parce que la route était fermée. Die Regierung will im nächsten Jahr mehr Geld für
Schulen ausgeben.

The central bank left interest rates unchanged at 4.25% on Thursday, citing weaker demand for exports. Shares in
European carmakers fell, and analysts warned that unemployment could rise before the election in March.

{"name": "get_weather", "arguments": {"city": "Nairobi", "days": 5, "metric": true}}

Insulin is a hormone produced by the pancreas. It allows cells to absorb glucose from the blood; in patients with
type 2 diabetes, the tissues respond less strongly (a condition known as resistance), and treatment usually begins
with diet and exercise.

Вчера мы долго гуляли по городу и говорили о книгах. 週末は友達と映画を見に行きました。

for (int i = 0; i < n; ++i) { if (a[i] == NULL) return -1; total += a[i]->size; }
SELECT customer_id, COUNT(*) FROM orders WHERE status = 'open' GROUP BY 1;
$ git checkout -b fix && make -j8 2>&1 | tee /tmp/build.log

The tenant shall keep the premises in good repair and may not sublet them without the landlord's written consent.
Either party may end this agreement by giving sixty (60) days' notice.

## Lentil soup

Fry an onion in olive oil until soft, add two cups of stock, and simmer for about twenty minutes. Honestly, I
didn't expect much, but the kids loved it :) and we'll definitely make it again.

A network protocol specifies how messages are formatted and what happens when one is lost. If the server does not
reply within the timeout, the client sends its request again; otherwise the connection is closed and an error is
reported to the application. This behavior can be changed in the configuration file.

Philosophers have long disagreed about whether knowledge comes from reason or from experience. Kant, writing in
Prussia in the eighteenth century, argued that both are necessary. Which of the following best describes his view?
A) Skepticism B) Empiricism C) Neither of these
Answer: C. Let's think step by step. First, we need to understand what the question is asking.
)";
}

std::string_view check_text() {
  return R"(Before there were accurate clocks at sea, a navigator could tell how far north or south the ship was, but
could only guess how far east or west. Latitude is written in the sky: measure the height of the sun at noon, look
up the date in a table, and the rest is subtraction. Longitude is a question of time. The Earth turns through
fifteen degrees every hour, so a sailor who knows the time at home and the time on deck also knows the distance
between them. The difficulty was to carry the time from home. Pendulums were useless on a rolling ship, springs
weakened in the heat, and oil thickened in the cold.

The problem was eventually solved by a carpenter with little schooling, who spent most of his life building five
machines. The first was as large as a cupboard. The fourth looked like an oversized pocket watch, and lost only a
few seconds on a voyage to Jamaica. The committee that was supposed to award the prize suspected luck and demanded
another trial, and then another. He was eighty years old when he was finally paid.

Dear neighbors,

As many of you have noticed, the elevator in the east wing has been out of order since Monday. The repair company
tells us that a new motor has been ordered and should arrive by the end of next week. In the meantime, anyone who
needs help carrying groceries upstairs is welcome to leave a note in the lobby. Thank you for your patience.

Question: A bakery sells rolls in bags of six for three dollars. How much do forty-two rolls cost?
Answer: Forty-two rolls fill seven bags, and seven bags at three dollars each cost twenty-one dollars.

Bees keep their hive at nearly the same temperature all year. In summer, workers bring in water and fan it with
their wings until it evaporates. In winter, they crowd into a ball around the queen and shiver, taking turns on the
cold outer layer. A colony may burn through twenty kilograms of honey before the first flowers open.

function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  const middle = Math.floor(sorted.length / 2);
  return sorted.length % 2 ? sorted[middle] : (sorted[middle - 1] + sorted[middle]) / 2;
}

The last bus had gone by the time the concert ended, so we walked. It was a warm night and nobody minded. My
brother carried the cello, complaining at every corner, while our grandmother told us for the third time how she
had once crossed the same bridge in a snowstorm, wearing borrowed shoes, on the way to her own wedding.

To repot a plant, water it the day before, so that the roots slide out in one piece. Choose a pot only slightly
wider than the old one, and make sure that it has a hole in the bottom. Loosen any roots that have grown in a
circle, set the plant at the same depth as before, and keep it out of direct sunlight for a week. Some yellow
leaves are normal, and are no reason to add fertilizer.

Most languages have fewer speakers than a small town has inhabitants. When children stop learning one at home, it
can disappear within two generations, and with it go the names of local plants, the stories attached to hills and
springs, and evidence about what human grammar can be like. Recording a language is slow work, but several
communities have used old recordings and word lists to bring theirs back into daily use.
)";
}

}  // namespace ingot
