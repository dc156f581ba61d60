import CIngot
import Dispatch

/// Where compiled shaders, the verdicts on a GPU and exports are kept. A sandboxed app should name its own.
public func setCacheFolder(_ path: String) throws {
  try Arena.lend { try check(ingot_set_cache_folder($0.text(path))) }
}

/// A loaded model. Several tasks may use it at once, and cancelling one ends its call.
public final class Model: @unchecked Sendable {
  private let handle: OpaquePointer?

  /// `name` is an .ingot file, a checkpoint or a hub name. It blocks. For the numbers, 0 lets Ingot choose.
  public init(_ name: String, device: String = "auto", threads: Int = 0, context: Int = 0, batch: Int = 1) throws {
    handle = try Arena.lend { arena in
      var options = ingot_load_options()
      ingot_load_options_init(&options, MemoryLayout<ingot_load_options>.size)
      options.device = try arena.text(device)
      options.threads = Int32(clamping: threads)
      options.context = Int32(clamping: context)
      options.batch = Int32(clamping: batch)
      var made: OpaquePointer?
      try check(ingot_load(arena.text(name), &options, &made))
      return made
    }
  }

  deinit { ingot_model_free(handle) }

  /// A description for people.
  public var device: String {
    withExtendedLifetime(self) { String(cString: ingot_model_get_info(handle).pointee.device) }
  }

  /// Answers the prompt as a user's message.
  public func generate(
    _ prompt: String, options: GenerateOptions = .init(), onPiece: @escaping @Sendable (Piece) -> Void = { _ in }
  ) async throws -> Answer {
    try await answer(options, onPiece) { arena, options, answer in
      ingot_generate(self.handle, try arena.text(prompt), options, answer)
    }
  }

  /// The caller keeps the conversation. What it shares with an earlier one is not computed again.
  public func chat(
    _ messages: [Message], options: GenerateOptions = .init(), onPiece: @escaping @Sendable (Piece) -> Void = { _ in }
  ) async throws -> Answer {
    try await answer(options, onPiece) { arena, options, answer in
      let given = try messages.map { try ingot_message(role: arena.text($0.role), content: arena.text($0.content)) }
      return ingot_chat(self.handle, given, given.count, options, answer)
    }
  }

  /// The answer ends when its reader is cancelled, or lets go of the stream.
  public func stream(_ messages: [Message], options: GenerateOptions = .init()) -> AsyncThrowingStream<Piece, Error> {
    AsyncThrowingStream { continuation in
      let task = Task {
        do {
          _ = try await self.chat(messages, options: options) { continuation.yield($0) }
          continuation.finish()
        } catch {
          continuation.finish(throwing: error)
        }
      }
      continuation.onTermination = { _ in task.cancel() }
    }
  }

  /// Samples are mono, from -1 to 1.
  public func transcribe(
    _ samples: [Float], rate: Int = 16000, options: TranscribeOptions = .init(),
    onSegment: @escaping @Sendable (Segment) -> Void = { _ in }
  ) async throws -> Transcript {
    try await hear(options, onSegment) { _, options, transcript in
      ingot_transcribe(self.handle, samples, samples.count, Int32(clamping: rate), options, transcript)
    }
  }

  public func transcribe(
    file path: String, options: TranscribeOptions = .init(), onSegment: @escaping @Sendable (Segment) -> Void = { _ in }
  ) async throws -> Transcript {
    try await hear(options, onSegment) { arena, options, transcript in
      ingot_transcribe_file(self.handle, try arena.text(path), options, transcript)
    }
  }

  /// Starts on live audio. The model is busy until the listener finishes or is let go.
  public func listen(rate: Int = 16000, options: TranscribeOptions = .init()) throws -> Listener {
    let listener = Listener()
    try withExtendedLifetime(self) {
      try Arena.lend { arena in
        var given = try options.forC(arena, listener.handler, nil)
        try check(ingot_listen(handle, Int32(clamping: rate), &given, &listener.handle))
      }
    }
    return listener
  }

  private typealias Call<Options, Result> = @Sendable (
    Arena, UnsafePointer<Options>, UnsafeMutablePointer<UnsafeMutablePointer<Result>?>
  ) throws -> ingot_status

  /// Gives `call` the options as C takes them, and keeps what they point to alive until it returns.
  private func perform<Options: CallOptions, Result: Sendable>(
    _ options: Options, _ onEvent: @escaping @Sendable (Options.Event) -> Void,
    _ call: @escaping @Sendable (Arena, UnsafePointer<Options.ForC>) throws -> Result
  ) async throws -> Result {
    try await blocking { cancellation in
      let (arena, handler) = (Arena(), Handler(onEvent))
      var given = try options.forC(arena, handler, cancellation)
      return try withExtendedLifetime((self, arena, handler)) { try call(arena, &given) }
    }
  }

  private func answer(
    _ options: GenerateOptions, _ onPiece: @escaping @Sendable (Piece) -> Void,
    _ call: @escaping Call<ingot_generate_options, ingot_answer>
  ) async throws -> Answer {
    try await perform(options, onPiece) { arena, given in
      var made: UnsafeMutablePointer<ingot_answer>?
      try check(call(arena, given, &made))
      defer { ingot_answer_free(made) }
      let answer = made!.pointee
      return Answer(
        text: String(answer.text), reasoning: String(answer.reasoning),
        tokens: Array(UnsafeBufferPointer(start: answer.tokens, count: answer.token_count)),
        promptTokens: answer.prompt_token_count, reachedLimit: Int(answer.finish) == INGOT_FINISH_LENGTH)
    }
  }

  private func hear(
    _ options: TranscribeOptions, _ onSegment: @escaping @Sendable (Segment) -> Void,
    _ call: @escaping Call<ingot_transcribe_options, ingot_transcript>
  ) async throws -> Transcript {
    try await perform(options, onSegment) { arena, given in try Transcript { try call(arena, given, $0) } }
  }
}

/// Live audio. Its calls take turns.
public final class Listener: @unchecked Sendable {
  fileprivate var handle: OpaquePointer?
  fileprivate let handler = Handler<Segment> { _ in }
  private let turns = DispatchQueue(label: "ingot.listener", qos: .userInitiated)

  fileprivate init() {}
  deinit { ingot_listener_free(handle) }

  /// Gives the new words once they are decoded.
  public func feed(_ samples: [Float]) async throws -> [Segment] {
    try await blocking(on: turns) { _ in
      var heard: [Segment] = []
      self.handler.take = { heard.append($0) }
      defer { self.handler.take = { _ in } }
      try check(ingot_listener_feed(self.handle, samples, samples.count))
      return heard
    }
  }

  /// Ends the audio, which brings out the last words.
  public func finish() async throws -> Transcript {
    try await blocking(on: turns) { _ in try Transcript { ingot_listener_finish(self.handle, $0) } }
  }
}
