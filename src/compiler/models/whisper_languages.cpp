#include "compiler/models/whisper_languages.h"

#include <algorithm>

#include "base/strings.h"

namespace ingot {
namespace {

// Each code, and the names that it may go by.
constexpr std::string_view kLanguages =
    "en:english,zh:chinese:mandarin,de:german,es:spanish:castilian,ru:russian,ko:korean,fr:french,"
    "ja:japanese,pt:portuguese,tr:turkish,pl:polish,ca:catalan:valencian,nl:dutch:flemish,ar:arabic,"
    "sv:swedish,it:italian,id:indonesian,hi:hindi,fi:finnish,vi:vietnamese,he:hebrew,uk:ukrainian,"
    "el:greek,ms:malay,cs:czech,ro:romanian:moldavian:moldovan,da:danish,hu:hungarian,ta:tamil,"
    "no:norwegian,th:thai,ur:urdu,hr:croatian,bg:bulgarian,lt:lithuanian,la:latin,mi:maori,ml:malayalam,"
    "cy:welsh,sk:slovak,te:telugu,fa:persian,lv:latvian,bn:bengali,sr:serbian,az:azerbaijani,sl:slovenian,"
    "kn:kannada,et:estonian,mk:macedonian,br:breton,eu:basque,is:icelandic,hy:armenian,ne:nepali,"
    "mn:mongolian,bs:bosnian,kk:kazakh,sq:albanian,sw:swahili,gl:galician,mr:marathi,pa:punjabi:panjabi,"
    "si:sinhala:sinhalese,km:khmer,sn:shona,yo:yoruba,so:somali,af:afrikaans,oc:occitan,ka:georgian,"
    "be:belarusian,tg:tajik,sd:sindhi,gu:gujarati,am:amharic,yi:yiddish,lo:lao,uz:uzbek,fo:faroese,"
    "ht:haitian creole:haitian,ps:pashto:pushto,tk:turkmen,nn:nynorsk,mt:maltese,sa:sanskrit,"
    "lb:luxembourgish:letzeburgesch,my:myanmar:burmese,bo:tibetan,tl:tagalog,mg:malagasy,as:assamese,"
    "tt:tatar,haw:hawaiian,ln:lingala,ha:hausa,ba:bashkir,jw:javanese,su:sundanese,yue:cantonese";

}  // namespace

std::vector<std::string> whisper_language_codes() {
  std::vector<std::string> codes;
  for (const std::string_view language : split(kLanguages, ',')) codes.emplace_back(split(language, ':')[0]);
  return codes;
}

std::string whisper_language_code(std::string_view spelling) {
  std::string name = lower_case(spelling);
  std::erase_if(name, [](char letter) { return letter == '<' || letter == '|' || letter == '>'; });
  for (const std::string_view language : split(kLanguages, ',')) {
    const std::vector<std::string_view> names = split(language, ':');
    if (std::ranges::find(names, name) != names.end()) return std::string(names[0]);
  }
  return name;
}

}  // namespace ingot
