//! The messages of a conversation up to one of its turns, with the server's replies among them. Pure.

use crate::worker::client::api::Turn;

/// `message` and `stand_in` give the user's text in a turn, and a text in place of its reply.
///
/// A turn that failed, or had no text, gets the stand-in. So the point still sends the requests
/// that it planned, at the lengths that it planned.
pub fn generated(
    replies: &[String],
    mut message: impl FnMut(u32) -> String,
    mut stand_in: impl FnMut(u32) -> String,
) -> Vec<Turn> {
    let mut turns = vec![Turn::user(message(0))];
    for (turn, reply) in (0..).zip(replies) {
        let text = if reply.trim().is_empty() { stand_in(turn) } else { reply.clone() };
        turns.extend([Turn { role: "assistant", text }, Turn::user(message(turn + 1))]);
    }
    turns
}

/// A file's turns, with the server's reply wherever the file has an empty one.
pub fn completed(
    recorded: &[Turn],
    replies: &[String],
    mut stand_in: impl FnMut(u32) -> String,
) -> Vec<Turn> {
    let (mut answered, mut follows_user) = (0, false);
    let complete = |turn: &Turn| {
        let is_reply = follows_user && turn.role != "user";
        let text = match replies.get(answered) {
            Some(_) if !is_reply || !turn.text.is_empty() => turn.text.clone(),
            Some(reply) if !reply.trim().is_empty() => reply.clone(),
            Some(_) => stand_in(answered as u32),
            None => turn.text.clone(),
        };
        (answered, follows_user) = (answered + usize::from(is_reply), turn.role == "user");
        Turn { role: turn.role, text }
    };
    recorded.iter().map(complete).collect()
}

/// Whether a file leaves any reply to the server.
pub fn lacks_replies(recorded: &[Turn]) -> bool {
    recorded.iter().any(|turn| turn.role == "assistant" && turn.text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(turns: &[Turn]) -> Vec<&str> {
        turns.iter().map(|turn| turn.text.as_str()).collect()
    }

    #[test]
    fn history_has_the_servers_reply_or_else_a_stand_in() {
        let (replies, stand_in) = (["real", " ", "unused"].map(String::from), |n| format!("s{n}"));
        let mut turns = generated(&replies, |turn| format!("q{turn}"), stand_in);
        assert_eq!(texts(&turns), ["q0", "real", "q1", "s1", "q2", "unused", "q3"]);

        for (index, recorded) in [(1, ""), (3, ""), (5, "recorded")] {
            turns[index].text = recorded.into();
        }
        let turns = completed(&turns, &replies, stand_in);
        assert_eq!(texts(&turns), ["q0", "real", "q1", "s1", "q2", "recorded", "q3"]);
    }
}
