//! A line of a batch file, all the way to the order that its provider opens.
#![no_main]

use std::sync::LazyLock;

use vorq_fast::json::{Document, Node};
use vorq_fast::lines::{self, Asks};
use vorq_fast::order::{self, Budget, Builder, Options};
use vorq_fast::request;
use vorq_fast::units::Shape;
use vorq_fast_fuzz::opening::open;
use vorq_fast_fuzz::{CLIENTS, FEES, NOW, accepted, ask, bytes_of};

static ASKS: LazyLock<Asks> = LazyLock::new(|| [("m".into(), ask())].into());

static BUILDER: LazyLock<Builder> = LazyLock::new(|| {
    let (client, budget) = (&CLIENTS[1], Budget { fees: FEES, max_amount: None });
    Builder::new(client.signer.clone(), client.network.clone(), budget, None).unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Some(document) = accepted(Document::parse(text)) else { return };
    let (line, client) = (document.root(), &CLIENTS[1]);
    let Some((line, request)) = accepted(lines::read(&line)) else { return };
    let Some(ask) = accepted(line.ask(&ASKS)) else { return };
    let (options, network) = (line.fill(Options::default()), &client.network);
    let quoted = order::quote(&request, ask, network, &FEES, options.reading);
    let drafted = BUILDER.sealer.draft(&request, ask, &options, NOW);
    assert_eq!(quoted.as_ref().err(), drafted.as_ref().err());
    let Some((units, quote)) = accepted(quoted) else { return };

    let built = BUILDER.finish(&mut [&mut drafted.unwrap()]).unwrap().swap_remove(0);
    let body = bytes_of(built.paid.body(network, built.container, Some(line.route.endpoint())));
    let verified = client.verify(client.read(&body).unwrap()).unwrap();
    assert_eq!(verified.amount, Some(quote.amount()));
    let opened = match open(verified, network.rules, units.shape) {
        Ok(opened) => opened,
        // Only the provider reads a reference's file, and holds a line's own `units_out` to it.
        Err(_) => return assert_ne!(units.shape, Shape::Text),
    };
    let respelled = request::respell(&request, network, options.reading).unwrap();
    assert_eq!((&opened.input, opened.recount.units_in), (&respelled, units.units_in));
    assert_eq!(opened.custom_id, line.custom_id);

    // What steers the order is not sent to the provider.
    let sent = Document::parse(&opened.input).unwrap();
    let leaked =
        sent.root().fields(["model", "max_rate_in", "max_rate_out", "provider", "units_out"]);
    assert!(leaked.iter().all(Option::is_none));
});
