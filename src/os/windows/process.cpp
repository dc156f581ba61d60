#include "os/process.h"

#include <fcntl.h>
#include <io.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "os/environment.h"
#include "os/windows/calls.h"
// After the system's own header.
#include <shellapi.h>

namespace ingot::os {
namespace {

// Only the PATH is searched. Windows would look in the working folder first.
std::optional<std::wstring> find_program(const std::string& name) {
  std::wstring found(32768, L'\0');
  found.resize(::SearchPathW(widened(variable("PATH").value_or(";")).c_str(), widened(name).c_str(), L".exe",
                             static_cast<DWORD>(found.size()), found.data(), nullptr));
  if (found.empty()) return std::nullopt;
  return found;
}

// As the C library's start-up code takes it apart: backslashes are special only before a quote.
std::string quoted(const std::string& argument) {
  if (!argument.empty() && argument.find_first_of(" \t\n\v\"") == std::string::npos) return argument;
  std::string text = "\"";
  size_t backslashes = 0;
  for (const char letter : argument) {
    if (letter == '"') text.append(backslashes + 1, '\\');
    backslashes = letter == '\\' ? backslashes + 1 : 0;
    text += letter;
  }
  return text.append(backslashes, '\\') + '"';
}

File inheritable(const File& file) {
  HANDLE copy = nullptr;
  check(::DuplicateHandle(::GetCurrentProcess(), native(file.handle()), ::GetCurrentProcess(), &copy, 0, TRUE,
                          DUPLICATE_SAME_ACCESS));
  return File(portable(copy));
}

// The console outlives this program.
void speak_utf8_to_the_console() {
  static const UINT kEarlierPage = ::GetConsoleOutputCP();
  if (kEarlierPage == 0) return;
  ::SetConsoleOutputCP(CP_UTF8);
  // Without a buffer, a character's bytes may reach the console one by one, and each be shown as an error.
  std::setvbuf(stdout, nullptr, _IOFBF, 1 << 14);
  std::atexit([] {
    std::fflush(nullptr);
    ::SetConsoleOutputCP(kEarlierPage);
  });
  for (const DWORD stream : {STD_OUTPUT_HANDLE, STD_ERROR_HANDLE}) {
    if (DWORD mode = 0; ::GetConsoleMode(::GetStdHandle(stream), &mode))
      ::SetConsoleMode(::GetStdHandle(stream), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  }
}

}  // namespace

int64_t process_id() { return ::GetCurrentProcessId(); }

std::vector<std::string> program_arguments(int /*count*/, char** /*given*/) {
  int count = 0;
  const std::unique_ptr<wchar_t*, decltype(&::LocalFree)> wide(
      ::CommandLineToArgvW(::GetCommandLineW(), &count), ::LocalFree);
  check(wide != nullptr);
  std::vector<std::string> arguments;
  for (int index = 1; index < count; ++index) arguments.push_back(narrowed(wide.get()[index]));
  return arguments;
}

void reserve_standard_streams() {
  for (FILE* stream : {stdin, stdout, stderr}) {
    if (::_fileno(stream) < 0) std::freopen("NUL", stream == stdin ? "r" : "w", stream);
    ::_setmode(::_fileno(stream), _O_BINARY);
  }
  speak_utf8_to_the_console();
}

int64_t allow_open_files(int64_t /*wanted*/) { return 1 << 24; }

std::unique_ptr<Process> Process::start(std::vector<std::string> command, const File& input, File log) {
  constexpr DWORD kPipeBytes = 1 << 20;
  const std::optional<std::wstring> program = find_program(command[0]);
  if (!program) return nullptr;
  std::wstring line;
  for (const std::string& argument : command) line += widened(quoted(argument)) + L' ';
  line.pop_back();

  HANDLE reading = nullptr, writing = nullptr;
  check(::CreatePipe(&reading, &writing, nullptr, kPipeBytes));
  File output(portable(reading));
  const std::array streams = {inheritable(File(portable(writing))), inheritable(input), inheritable(log)};
  std::array handles = {native(streams[0].handle()), native(streams[1].handle()),
                        native(streams[2].handle())};

  SIZE_T bytes = 0;
  ::InitializeProcThreadAttributeList(nullptr, 1, 0, &bytes);
  std::vector<std::byte> memory(bytes);
  auto* list = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(memory.data());
  check(::InitializeProcThreadAttributeList(list, 1, 0, &bytes));
  const std::unique_ptr<_PROC_THREAD_ATTRIBUTE_LIST, decltype(&::DeleteProcThreadAttributeList)> attributes(
      list, ::DeleteProcThreadAttributeList);
  check(::UpdateProcThreadAttribute(list, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, handles.data(),
                                    sizeof(handles), nullptr, nullptr));
  STARTUPINFOEXW startup{.StartupInfo = {.cb = sizeof(startup),
                                         .dwFlags = STARTF_USESTDHANDLES,
                                         .hStdInput = handles[1],
                                         .hStdOutput = handles[0],
                                         .hStdError = handles[2]},
                         .lpAttributeList = list};
  PROCESS_INFORMATION child{};
  check(::CreateProcessW(program->c_str(), line.data(), nullptr, nullptr, TRUE,
                         EXTENDED_STARTUPINFO_PRESENT | CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW, nullptr,
                         nullptr, &startup.StartupInfo, &child));
  ::CloseHandle(child.hThread);
  return std::make_unique<Process>(portable(child.hProcess), std::move(output), std::move(log));
}

Process::~Process() {
  if (id_ != 0) ::TerminateProcess(native(id_), STATUS_CONTROL_C_EXIT);
  wait();
}

std::optional<int> Process::wait() {
  if (id_ != 0) {
    const File process(std::exchange(id_, 0));
    DWORD status = 0;
    ::WaitForSingleObject(native(process.handle()), INFINITE);
    ::GetExitCodeProcess(native(process.handle()), &status);
    status_ = static_cast<int>(status);
  }
  // The system's own statuses, as for a crash. ffmpeg's are negative too, but smaller.
  const bool was_killed = static_cast<DWORD>(status_) >> 16 == 0xc000;
  return was_killed ? std::nullopt : std::optional(status_);
}

}  // namespace ingot::os
