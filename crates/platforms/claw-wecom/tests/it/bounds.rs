//! What happens past each limit.

use claw_protocol::{Choice, Draft, adapter::SendError};
use futures::FutureExt as _;
use tokio::time;

use crate::{
    Scene,
    limits::{BUTTONS, CALLS, RESPONSE_TIMEOUT},
};

#[tokio::test]
async fn a_question_with_too_many_choices_has_no_card() {
    for (choices, posts) in [(BUTTONS, 2), (BUTTONS + 1, 1)] {
        let scene = Scene::start().await;
        let mut draft = scene.answer("Which?").await;
        draft.choices = (0..choices).map(|n| Choice::new(n.to_string().as_str(), "this")).collect();
        scene.adapter.send(&scene.chat, &draft, "k").await.unwrap();
        assert_eq!(scene.posts().len(), posts);
    }
}

#[tokio::test]
async fn a_request_too_many_waits_and_one_without_a_response_is_unconfirmed() {
    let (scene, draft) = (Scene::start().await, Draft::plain("hi"));
    let send = || scene.adapter.send(&scene.chat, &draft, "k");
    // The test does not yield meanwhile, so nothing is answered.
    let mut waiting: Vec<_> = (0..CALLS).map(|_| send()).collect();
    assert!(waiting.iter_mut().all(|send| send.now_or_never().is_none()));
    assert!(matches!(send().now_or_never(), Some(Err(SendError::RateLimited { .. }))));
    time::pause();
    time::advance(2 * RESPONSE_TIMEOUT).await;
    assert!(
        matches!(waiting.pop().unwrap().await, Err(SendError::Unconfirmed(why)) if why.contains("in time"))
    );
}
