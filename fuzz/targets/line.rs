//! A line of a batch file, all the way to the order that its provider opens.
#![no_main]

use std::sync::LazyLock;

use vorq_fast::json::{Document, Node};
use vorq_fast::lines::{self, Asks};
use vorq_fast::order::{self, Budget, Builder};
use vorq_fast_fuzz::{CLIENTS, FEES, NOW, PROVIDER, accepted, ask, bytes_of, canonical};

static ASKS: LazyLock<Asks> = LazyLock::new(|| [("m".into(), ask())].into());

static BUILDER: LazyLock<Builder> = LazyLock::new(|| {
    let (client, budget) = (&CLIENTS[1], Budget { fees: FEES, max_amount: None });
    Builder::new(client.signer.clone(), client.network.clone(), budget, None).unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Some(document) = accepted(Document::parse(text)) else { return };
    let (line, client) = (document.root(), &CLIENTS[1]);
    let quoted = lines::read(&line, &ASKS, |request, steering| {
        let quote = order::quote(request, &ask(), &client.network, &FEES, steering.options.hints)?;
        Ok((quote, canonical(request).unwrap()))
    });
    let drafted = lines::read(&line, &ASKS, |request, steering| {
        BUILDER.sealer.draft(request, steering.ask, &steering.options, NOW)
    });
    assert_eq!(quoted.as_ref().err(), drafted.as_ref().err());
    let Some((steering, ((units, quote), request))) = accepted(quoted) else { return };

    let built = BUILDER.finish(&mut [&mut drafted.unwrap().1]).unwrap().swap_remove(0);
    let body = bytes_of(&built.signed.body(&client.network, built.container, Some(steering.url)));
    let verified = client.verify(client.read(&body).unwrap()).unwrap();
    assert_eq!(verified.amount, Some(quote.amount()));
    let opened = order::open(verified, client.network.rules, &PROVIDER, units.shape).unwrap();
    assert_eq!((&opened.input, opened.recount.units_in), (&request, units.units_in));
    assert_eq!(opened.custom_id, steering.options.custom_id);

    // What steers the order is not sent to the provider.
    let sent = Document::parse(&opened.input).unwrap();
    let leaked =
        sent.root().fields(["model", "max_rate_in", "max_rate_out", "provider", "units_out"]);
    assert!(leaked.iter().all(Option::is_none));
});
