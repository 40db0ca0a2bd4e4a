package bus

import (
	"strings"

	"github.com/skillbus/skillbus/internal/wire"
)

const (
	subjectPrefix = "skillbus."
	streamPrefix  = "SKILLBUS_"
)

// Topic is the second token of a subject.
type Topic string

// The topics whose subjects end in <app>.<session>.
const (
	Chat    Topic = "chat"
	Batch   Topic = "batch"
	Control Topic = "control"
	Ask     Topic = "ask"
	Journal Topic = "journal"
	Event   Topic = "event"
	Delta   Topic = "delta"
	Result  Topic = "result"
	Due     Topic = "due"
	// AnyTopic matches chat and control alike in the inbox.
	AnyTopic Topic = "*"
)

// The other topics.
const (
	topicCall    Topic = "call"    // <skill>.<version>
	topicHandoff Topic = "handoff" // <worker>.<app>.<session>
	topicTimer   Topic = "timer"   // <app>.<session>.<call>.<kind>
	topicClaim   Topic = "claim"   // <app>.<session>.<name>
	topicObject  Topic = "object"  // <app>.<session>.<name>.<chunk>
	topicCounter Topic = "counter" // <key>
	topicSignal  Topic = "signal"  // <kind>
	topicAlert   Topic = "alert"   // <kind>
	// Once holds once_per marks under <app>.<key>, and their results under <app>.<session>.<key>.
	Once Topic = "once"
)

// AnySession matches every session in a subject.
var AnySession = wire.Session{App: "*", ID: "*"}

// Subject joins the tokens under t.
func (t Topic) Subject(tokens ...string) string {
	return subjectPrefix + string(t) + "." + strings.Join(tokens, ".")
}

// Of is the subject of a session under t.
func (t Topic) Of(s wire.Session) string { return subjectPrefix + string(t) + "." + s.App + "." + s.ID }

// Split takes apart a subject that ends in <app>.<session>. It refuses a session that a
// publisher named with a wildcard, which would match other sessions wherever it was looked up.
func Split(subject string) (t Topic, s wire.Session, ok bool) {
	topic, rest, _ := strings.Cut(strings.TrimPrefix(subject, subjectPrefix), ".")
	dot := strings.LastIndexByte(rest, '.')
	if dot < 0 {
		return "", s, false
	}
	s = wire.Session{App: rest[strings.LastIndexByte(rest[:dot], '.')+1 : dot], ID: rest[dot+1:]}
	return Topic(topic), s, s.App != "*" && s.App != ">" && s.ID != "*" && s.ID != ">"
}

// VersionToken spells a version as one subject token: 1.2.0 is 1_2_0.
func VersionToken(version string) string { return strings.ReplaceAll(version, ".", "_") }

// CallSubject carries the calls to one skill version.
func CallSubject(skill, version string) string {
	return topicCall.Subject(skill, VersionToken(version))
}

// SplitCall undoes CallSubject.
func SplitCall(subject string) (skill, version string) {
	skill, token, _ := strings.Cut(strings.TrimPrefix(subject, topicCall.Subject()), ".")
	return skill, strings.ReplaceAll(token, "_", ".")
}

// CallConsumer names the consumer of one skill version.
func CallConsumer(skill, version string) string { return skill + "-" + VersionToken(version) }

// AgentConsumer names the consumer that all agent workers share on each of their streams.
const AgentConsumer = "agents"

// SkillInbox starts the inboxes of skill workers, so that NATS can give them these and no others.
const SkillInbox = "_INBOX.skills"
